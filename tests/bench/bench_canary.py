"""A canary that is looked at 96 times: how often the verdict is wrong, and how soon it is right.

Sessions are simulated, summed as the store's query sums them, and judged by the product's code under the
default policy. The baseline takes ordinary 95% intervals at every look, on the same signals and margins.
"""

import os
import statistics
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from casemill.lib.stats.clustered import Moments
from casemill.release.rollout import verdict
from casemill.release.rollout.periods import BINS, BINS_PER_E, Pair, Sums, total
from casemill.release.rollout.split import Mixed
from casemill_contracts.policy import CanaryPolicy

LOOKS, SESSIONS_PER_LOOK, LOOKS_PER_PERIOD = 96, 200, 8
TENANTS = 1 / np.arange(1, 6) / (1 / np.arange(1, 6)).sum()


@dataclass(frozen=True)
class Version:
    error: float = 0.02
    refusal: float = 0.01
    tool_failure: float = 0.03
    handoff: float = 0.08
    task_success: float = 0.8
    slowness: float = 1
    requests: float = 1
    """The mean number in a session."""
    alike: float = 0
    """The correlation of two requests of one session."""
    long_tail: bool = False


def sessions(random, count, version):
    sizes = random.geometric(1 / version.requests, count)
    of = np.repeat(np.arange(count), sizes)

    def moments(x, y):
        x, y = x[x > 0].astype(float), y[x > 0].astype(float)
        return Moments(*map(float, (len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y)))

    def rate(mean, trials):
        spread = 1 / version.alike - 1 if version.alike else 1e9
        return moments(
            trials, random.binomial(trials, random.beta(mean * spread, (1 - mean) * spread, count))
        )

    latency = 800 * version.slowness * random.lognormal(0, 0.4, count)[of] * random.lognormal(0, 0.5, len(of))
    if version.long_tail:
        latency *= 1 + random.pareto(1.5, len(of))
    ones = np.ones(count, int)
    found = {name: rate(getattr(version, name), sizes) for name in ("error", "refusal", "handoff")} | {
        "sessions": moments(ones, ones),
        "tool_failure": rate(version.tool_failure, random.binomial(sizes, 0.5)),
        "task_success": rate(version.task_success, random.binomial(ones, 0.3)),
        "latency_ms": moments(sizes, np.bincount(of, latency, count)),
    }
    bins = np.minimum(BINS - 1, BINS_PER_E * np.log1p(latency)).astype(int)
    slices = {f"tenant={n}": int(each) for n, each in enumerate(random.multinomial(count, TENANTS))}
    return Sums(found, np.bincount(bins, minlength=BINS).astype(float), slices)


def looks(random, old, new, share):
    """The periods so far, at each look. `old`, `new` and `share` are functions of the look's number."""
    periods = []
    for look in range(LOOKS):
        count = random.binomial(SESSIONS_PER_LOOK, share(look))
        fresh = Pair(
            sessions(random, SESSIONS_PER_LOOK - count, old(look)), sessions(random, count, new(look))
        )
        if look % LOOKS_PER_PERIOD:
            fresh = Pair(*map(total, zip(periods.pop(), fresh, strict=True)))
        periods.append(fresh)
        yield periods


def by_sequences(periods):
    judged = verdict.judge(periods, Mixed(), CanaryPolicy())
    return {judged.advice.verdict, *["uneven"] * bool(judged.split_problems)}


def by_repeated_intervals(periods):
    pooled = [Pair(*map(total, zip(*periods, strict=True)))]
    with patch.object(verdict, "alpha_now", lambda size, tail: 0.05):
        judged = verdict.judge(pooled, Mixed(), CanaryPolicy())
    worse = any(each.reading == "worse" for each in judged.findings.values() if each.margin)
    return {judged.advice.verdict, *["roll_back"] * worse}


def watch(random, old, new, share, rules=(by_sequences, by_repeated_intervals)):
    """For each rule, the canary's sessions when it first said each thing. Watching never stops early."""
    first = [{} for _ in rules]
    for periods in looks(random, old, new, share):
        for rule, said in zip(rules, first, strict=True):
            for each in rule(periods):
                said.setdefault(each, sum(period.canary.sessions for period in periods))
    return first


def scenarios():
    plain = Version()
    chatty = replace(plain, requests=4, alike=0.5)
    tailed = replace(plain, long_tail=True)
    rare = replace(plain, error=0.001, refusal=0.0005, handoff=0.002)
    kinds = {
        "one request a session": (plain, 0.5),
        "correlated sessions": (chatty, 0.5),
        "long-tailed latency": (tailed, 0.5),
        "rare rates": (rare, 0.5),
        "5/95, all of these": (replace(rare, requests=4, alike=0.5, long_tail=True), 0.05),
    }

    def steady(old, new, share):
        return (lambda _: old), (lambda _: new), (lambda _: share)

    def outage(look):
        return replace(plain, error=0.1) if look >= 16 else plain

    for name, (old, share) in kinds.items():
        yield f"Equal: {name}", steady(old, old, share)
    yield (
        "Equal: 5% to 50% as errors rise for both",
        (outage, outage, lambda look: 0.5 if look >= 16 else 0.05),
    )
    for name, (old, share) in kinds.items():
        if old is not tailed:
            yield f"Errors +2 points: {name}", steady(old, replace(old, error=old.error + 0.02), share)
    yield "Latency +25%: long-tailed", steady(tailed, replace(tailed, slowness=1.25), 0.5)
    for name, old, share in (
        ("one request a session", plain, 0.5),
        ("correlated sessions", chatty, 0.5),
        ("5/95", plain, 0.05),
    ):
        yield f"Errors 2% to 6%: {name}", steady(old, replace(old, error=0.06), share)


def _told(runs, what):
    when = [run.get(what, np.inf) for run in runs]
    middle = statistics.median(when)
    return f"{np.isfinite(when).mean():6.1%} {f'{middle:,.0f}' if np.isfinite(middle) else '':>6}"


def main(data: Path):
    runs = int(os.environ.get("RUNS", "200"))
    print(f"{runs} canaries each, {LOOKS} looks of {SESSIONS_PER_LOOK} sessions: how many were ever told so,")
    print("and the median of the canary's sessions by then.\n")
    print(f"{'':44}{'Confidence sequences':>26}{'Repeated 95% intervals':>44}")
    print(f"{'':44}{'roll back':>13}{'promote':>14}{'uneven split':>14}{'roll back':>15}{'promote':>14}")
    for seed, (name, scenario) in enumerate(scenarios()):
        random = np.random.default_rng(seed)
        ours, baseline = zip(*(watch(random, *scenario) for _ in range(runs)), strict=True)
        told = [_told(ours, each) for each in ("roll_back", "promote", "uneven")]
        print(f"{name:44}", *told, " ", _told(baseline, "roll_back"), _told(baseline, "promote"), flush=True)
