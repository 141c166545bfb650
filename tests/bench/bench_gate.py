"""The gate's error rates, simulated through the code that judges releases."""

import math
import time
from pathlib import Path

import numpy as np

from casemill.lib.stats.paired import Pairs, effective_size, tango
from casemill.lib.stats.planning import cases_needed
from casemill.release.gate.candidates import ranking
from casemill.release.gate.evidence import Attempt, Case
from casemill.release.gate.verdict import Evidence, judge
from casemill_contracts.policy import Policy
from casemill_contracts.report import Configurations

RUNS = 2000
POLICY = Policy()
PASSED, FAILED = (Attempt("passed"),), (Attempt("failed"),)
SIDES = {1: (FAILED, PASSED), -1: (PASSED, FAILED), 0: (PASSED, PASSED)}


def simulate(sizes, discordance, difference, alike=0.0, slices=0):
    """The share of runs that pass, and that would by Tango's interval on cases taken as independent.

    A case takes its group's outcome with the probability `alike`, and otherwise has its own.
    """
    random = np.random.default_rng(7)
    group = np.repeat(np.arange(len(sizes)), sizes)
    rates = [(discordance + difference) / 2, (discordance - difference) / 2, 1 - discordance]
    forms = [
        {
            outcome: Case(f"{i:05}", *sides, group=f"g{g}", slices=(f"s{g % slices}",) if slices else ())
            for outcome, sides in SIDES.items()
        }
        for i, g in enumerate(group)
    ]
    passes = naive = 0
    for _ in range(RUNS):
        shared, own = (random.choice([1, -1, 0], size, p=rates) for size in (len(sizes), len(group)))
        outcomes = np.where(random.random(len(group)) < alike, shared[group], own).tolist()
        cases = [form[outcome] for form, outcome in zip(forms, outcomes, strict=True)]
        report = judge(Evidence(cases, Configurations(baseline="a", candidate="b"), ""), POLICY)
        passes += report.verdict == "PASS"
        naive += tango(Pairs(len(cases), outcomes.count(1), outcomes.count(-1)), 0.05).low >= -0.05
    return passes / RUNS, naive / RUNS


def family(candidates, size):
    """The share of comparisons that recommend a candidate at the margin, and that would by their own verdicts.

    The candidates' errors are independent, which gives a false pass the most chances.
    """
    random, sides = np.random.default_rng(7), Configurations(baseline="a", candidate="b")
    forms = [{outcome: Case(f"{i:05}", *pair) for outcome, pair in SIDES.items()} for i in range(size)]
    recommended = alone = 0
    for _ in range(RUNS):
        passed = []
        for outcomes in random.choice([1, -1, 0], (candidates, size), p=[0.025, 0.075, 0.9]).tolist():
            # Only to save time: a candidate that misses the margin by this interval cannot pass.
            if tango(Pairs(size, outcomes.count(1), outcomes.count(-1)), POLICY.alpha).low >= -0.05:
                evidence = Evidence(
                    [form[each] for form, each in zip(forms, outcomes, strict=True)], sides, ""
                )
                passed.append(ranking.compared("A", judge(evidence, POLICY), evidence, candidates))
        recommended += bool(passed) and ranking.ranked(passed)[0].recommended
        alone += any(each.own_verdict == "PASS" for each in passed)
    return recommended / RUNS, alone / RUNS


def show(name, target, shares, naive="ignoring groups"):
    error = math.sqrt(shares[0] * (1 - shares[0]) / RUNS)
    print(f"{name:62} {shares[0]:6.1%} ± {error:.1%}  target {target}  {naive} {shares[1]:6.1%}")


def main(data: Path):
    print(f"Runs that pass, of {RUNS:,}, with the default policy (± one standard error)")
    uneven = [1] * 100 + [3] * 30 + [10] * 8 + [30] * 2
    for name, sizes, discordance, alike in (
        ("120 independent cases", [1] * 120, 0.1, 0),
        ("372 independent cases", [1] * 372, 0.1, 0),
        ("200 independent cases, losses only", [1] * 200, 0.05, 0),
        ("100 groups of 5 that agree", [5] * 100, 0.1, 1),
        ("100 groups of 5 that partly agree", [5] * 100, 0.1, 0.7),
        ("140 groups of 1 to 30 that agree", uneven, 0.1, 1),
    ):
        show(f"At the margin: {name}", "<= 3%", simulate(sizes, discordance, -0.05, alike))
    for discordance, size, slices in (0.02, 1, 0), (0.1, 1, 0), (0.1, 1, 6), (0.1, 2, 0):
        sizes = [size] * cases_needed(POLICY, discordance)
        name = (
            f"Equal, {discordance:.0%} differ: {effective_size(sizes):.0f} groups of {size}, {slices} slices"
        )
        show(name, ">= 80%", simulate(sizes, discordance, 0, 1, slices))
    for candidates in 2, 5, 10, 20:
        name = f"{candidates} candidates at the margin, 372 cases: one is recommended"
        show(name, "<= 3%", family(candidates, 372), "one by one")

    cases = [Case(str(i), *SIDES[i % 50 == 0], slices=(f"s{i % 20}",)) for i in range(100_000)]
    started = time.process_time()
    judge(Evidence(cases, Configurations(baseline="a", candidate="b"), ""), POLICY)
    print(f"Judging 100,000 cases in 20 slices: {time.process_time() - started:.1f} CPU-seconds")
