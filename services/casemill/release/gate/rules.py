"""The policy's constraints, each decided on its own, and the verdict that follows from them."""

from collections.abc import Iterator, Sequence

from casemill.lib.formatting.counts import counted, some_of
from casemill.lib.stats.planning import KNOWN_BUGS_HINT
from casemill.release.gate.evidence import Scored
from casemill.release.gate.formatting import difference_text, fraction, percent, points
from casemill_contracts.policy import Policy
from casemill_contracts.report import Paired, Rate, Rule, SetPart, Shortfall, Side, Slice, State, Verdict

CRITICAL, FAILED_CASES, BEYOND_RECOVERY = "Critical failures", "Failed cases", "Beyond recovery"
NON_INFERIORITY = "Non-inferiority"

_FINAL = (CRITICAL, FAILED_CASES, BEYOND_RECOVERY)
"""No missing result could undo a failure of these."""
_NEARLY_NOTHING = 0.2


def verdict(rules: Sequence[Rule]) -> Verdict:
    states = {rule.state for rule in rules}
    if any(rule.name in _FINAL and rule.state == "fail" for rule in rules):
        return "FAIL"
    if "incomplete" in states:
        return "INCOMPLETE"
    if "fail" in states:
        return "FAIL"
    return "INCONCLUSIVE" if "inconclusive" in states else "PASS"


def untested(cases: Sequence[Scored]) -> int:
    """Cases that must not go without a graded result, and have none."""
    return sum(
        (each.case.critical or each.case.high_risk)
        and each.candidate is None
        and not any(attempt.critical for attempt in each.case.candidate)
        for each in cases
    )


def vetoes(cases: Sequence[Scored], policy: Policy) -> Iterator[Rule]:
    """The rules that count cases."""
    critical = sum(any(attempt.critical for attempt in each.case.candidate) for each in cases)
    lacking = untested(cases), "critical or high-risk case"
    yield _at_most(CRITICAL, critical, "critical failure", policy.max_critical, *lacking)
    if policy.max_failed is not None:
        failed = sum(each.candidate is not None and each.candidate < 1 for each in cases)
        ungraded = sum(each.candidate is None for each in cases)
        yield _at_most(FAILED_CASES, failed, "failed case", policy.max_failed, ungraded, "case")


def _at_most(name: str, found: int, noun: str, most: int, unknown: int, unknown_noun: str) -> Rule:
    detail = f"{counted(found, noun)}; the policy allows {most or 'none'}."
    if found <= most < found + unknown:
        detail += f" There is no graded result for {counted(unknown, unknown_noun)}."
        return Rule(name=name, state="incomplete", detail=detail)
    return Rule(name=name, state="pass" if found <= most else "fail", detail=detail)


def usefulness(rate: Rate | None, pair: Paired | None, policy: Policy) -> Iterator[Rule]:
    """Matching a baseline shows something only if the baseline works."""
    if rate is None:
        return
    if not rate.passed:
        detail = "The candidate passes no case, so being no worse than the baseline shows nothing. Check the cases."
        yield Rule(name="Any pass", state="inconclusive", detail=detail)
    elif pair and policy.margin is not None and not policy.has_floor:
        clearly_better = pair.low > policy.margin
        if rate.rate < _NEARLY_NOTHING and not clearly_better:
            detail = (
                f"The candidate passes only {fraction(rate)} cases, and matching a baseline that fails nearly "
                "everything shows nothing. Check the baseline and the cases, or set min_pass_rate if they are "
                "meant to be this hard."
            )
            yield Rule(name="Working baseline", state="inconclusive", detail=detail)


def taken_text(selection: SetPart) -> str:
    return f"{selection.taken:,} of {counted(selection.of, 'case')}"


def coverage(
    share: float,
    cases: int,
    selection: SetPart | None,
    baseline: Side | None,
    candidate: Side,
    policy: Policy,
) -> Rule:
    baseline = None if policy.margin is None else baseline
    graded = f"{percent(share)} of {counted(cases, 'case')} graded"
    if selection:
        graded = f"{taken_text(selection)} replayed, and {percent(share)} of those graded"
    detail = (
        f"{graded}{' on both sides' if baseline else ''}; the policy needs {percent(policy.min_coverage)}."
    )
    for name, side, as_failed in ("Candidate", candidate, policy.count_as_failed), ("Baseline", baseline, ()):
        statuses = side.statuses.items() if side else ()
        if gaps := [
            f"{n:,} {state}" for state, n in statuses if state not in ("passed", "failed", *as_failed)
        ]:
            detail += f" {name}: {', '.join(gaps)}."
    enough = share > 0 and share >= policy.min_coverage
    return Rule(name="Coverage", state="pass" if enough else "incomplete", detail=detail)


def timeouts(cases: Sequence[Scored], policy: Policy) -> Iterator[Rule]:
    """What hangs is seldom a random part of the cases, so no share of timeouts is small enough to pass."""
    sides = ("candidate",) if policy.margin is None else ("baseline", "candidate")
    hung = sum(
        each.status == "timeout" for case, *_ in cases for side in sides for each in getattr(case, side)
    )
    if hung and "timeout" not in policy.count_as_failed:
        detail = f"{counted(hung, 'result')} timed out. Run those again, or add timeout to count_as_failed."
        yield Rule(name="Timeouts", state="incomplete", detail=detail)


def paired_state(pair: Paired | None, margin: float) -> State:
    if pair is None:
        return "incomplete"
    return "pass" if pair.low >= -margin else "fail" if pair.high < 0 else "inconclusive"


def non_inferiority(pair: Paired | None, margin: float, lacking: Shortfall | None) -> Rule:
    detail = "No case has a graded result on both sides."
    if pair:
        detail = (
            f"Against the baseline, the pass rate changed by {difference_text(pair)}. "
            f"The policy needs the interval's low end to be at least {points(-margin)}."
        )
    if lacking:
        detail += f" The smallest detectable effect is {lacking.detectable_effect * 100:.1f} points. " + (
            f"A verdict needs about {counted(lacking.more_cases, 'more case')}, if the observed rates hold."
            if lacking.more_cases
            else "No practical number of cases would settle it: widen the margin."
        )
        detail += f" {KNOWN_BUGS_HINT}"
    return Rule(name=NON_INFERIORITY, state=paired_state(pair, margin), detail=detail)


def floor(name: str, rate: Rate | None, least: float) -> Rule:
    if rate is None:
        return Rule(name=name, state="inconclusive", detail="No case has a graded result.")
    detail = f"{fraction(rate)} passed ({percent(rate.rate)}); the policy needs {percent(least)}."
    return Rule(name=name, state="pass" if rate.rate >= least else "fail", detail=detail)


def floors(rate: Rate | None, slices: Sequence[Slice], policy: Policy) -> Iterator[Rule]:
    if policy.min_pass_rate is not None:
        yield floor("Pass rate", rate, policy.min_pass_rate)
    if policy.min_slice_pass_rate is not None and not slices:
        yield floor("Slice floor, on all cases", rate, policy.min_slice_pass_rate)
    for each in slices:
        name, needed = f"Slice {each.name}", max(1, policy.min_slice_cases)
        if each.groups < needed and (each.floor is not None or needed > 1):
            detail = (
                f"{counted(each.groups, 'independent case')} graded; "
                f"the policy needs {needed - each.groups:,} more."
            )
            yield Rule(name=name, state="inconclusive", detail=detail)
        elif each.floor is not None:
            rule = floor(name, each.candidate, each.floor)
            yield rule.model_copy(
                update={"detail": rule.detail + " That is too few cases to say much." * each.thin}
            )


def regressions(
    slices: Sequence[Slice], margin: float, policy: Policy, noun: str, name: str
) -> Iterator[Rule]:
    """A slice fails if it is worse beyond chance, and may be worse by more than the margin."""
    tested = [(each, each.paired, each.p_holm) for each in slices if each.paired and each.p_holm is not None]
    worse = [
        f"{each.name}: {difference_text(pair)}"
        for each, pair, p in tested
        if p <= policy.alpha_per_look
        and paired_state(pair, margin) == "fail"
        and each.groups >= policy.min_slice_cases
    ]
    if tested:
        detail = (
            f"Worse than the baseline in {some_of(worse)}" if worse else f"No {noun} is worse beyond chance"
        )
        detail += f" ({counted(len(tested), noun)} tested, with Holm's correction)."
        yield Rule(name=name, state="fail" if worse else "pass", detail=detail)


def ceilings(candidate: Side, policy: Policy) -> Iterator[Rule]:
    for name, observed, most, written, unknown in (
        (
            "p95 latency",
            candidate.p95_latency_ms,
            policy.max_p95_latency_ms,
            "{:,.0f} ms",
            "Too few results have a latency_ms, or more than 5% timed out.",
        ),
        (
            "Cost per correct case",
            candidate.cost_per_correct,
            policy.max_cost_per_correct,
            "{:.4g}",
            "Too few results have a cost, or none passed.",
        ),
        (
            "Handoff rate",
            candidate.handoff_rate,
            policy.max_handoff_rate,
            "{:.1%}",
            "Too few results say whether they were a handoff.",
        ),
    ):
        if most is None:
            continue
        if observed is None:
            yield Rule(name=name, state="inconclusive", detail=unknown)
        else:
            detail = f"{written.format(observed)}; the policy allows {written.format(most)}."
            yield Rule(name=name, state="pass" if observed <= most else "fail", detail=detail)


def hold(open_pages: Sequence[str]) -> Rule:
    if not open_pages:
        return Rule(name="Open pages", state="pass", detail="No paging drift alert is open.")
    detail = (
        f"Open drift alerts: {some_of(sorted(open_pages))}. Resolve or accept each, then run the gate again."
    )
    return Rule(name="Open pages", state="inconclusive", detail=detail)
