"""From cases and a policy to a report. The same inputs, in any order, give the same report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from casemill.lib.ids import content_hash
from casemill.release.gate import figures, rules, sections
from casemill.release.gate.evidence import Case, Scored, score
from casemill.release.gate.formatting import count, percent, some_of
from casemill_contracts.policy import Policy
from casemill_contracts.report import Caveat, Configurations, Level, Report, Rule, Slice, Source

_LEVELS: tuple[Level, ...] = ("weak", "moderate", "strong")
_OVERTURNED = (
    "Had what is missing gone against the candidate, the margin or the overall floor would not be met."
)


@dataclass(frozen=True)
class Evidence:
    """Results, and what their source knows about them."""

    cases: Sequence[Case]
    configurations: Configurations
    results_hash: str
    source: Source = field(default_factory=Source)
    blind: bool = False
    """Whether the run was blind. Judging it by another policy does not lift that."""
    rules: Sequence[Rule] = ()
    """Constraints that the source has decided, such as whether the run ended."""
    caveats: Sequence[Caveat] = ()


def judge(evidence: Evidence, policy: Policy, open_pages: Sequence[str] = ()) -> Report:
    compared = evidence.configurations.baseline is not None
    scored = [score(case, policy, compared) for case in sorted(evidence.cases, key=lambda case: case.case_id)]
    cases, derived = ([each for each in scored if bool(each.case.change) == made] for made in (False, True))
    covered = round(sum(each.covered for each in cases) / max(1, len(cases)), 10)
    baseline = figures.side(cases, derived, "baseline", policy) if compared else None
    candidate = figures.side(cases, derived, "candidate", policy)
    behaviour = sections.behaviour(cases, derived, policy)
    pair, slices, lacking = figures.paired(cases, policy), figures.slices(cases, policy), None

    decided = [
        rules.critical(scored, candidate, policy),
        *evidence.rules,
        rules.coverage(covered, len(cases), baseline, candidate, policy),
    ]
    if compared and policy.margin is not None:
        if pair and rules.paired_state(pair, policy.margin) == "inconclusive":
            lacking = figures.shortfall(pair, policy)
        decided.append(rules.non_inferiority(pair, policy.margin, lacking))
        decided += rules.regressions(slices, policy.margin, policy, "slice", "Slice regressions")
    decided += [*rules.ceilings(candidate, policy), *rules.floors(candidate, slices, policy)]
    decided += sections.behaviour_rules(behaviour, policy)
    if candidate.raw and not candidate.raw.passed and rules.verdict(decided) == "PASS":
        detail = "The candidate passes no case, and matching a baseline that fails too shows nothing. Check the cases."
        decided.append(Rule(name="Any pass", state="inconclusive", detail=detail))
    fragile = policy.min_coverage <= covered < 1 and _could_overturn(cases, policy, compared)
    if fragile and evidence.source.run_id:
        detail = f"{_OVERTURNED} `casemill runs results {evidence.source.run_id}` says why each is missing."
        decided.append(Rule(name="Missing results", state="incomplete", detail=detail))
    if policy.hold_on_page:
        decided.append(rules.hold(open_pages))

    policy_hash = content_hash(policy)
    changed = evidence.source.frozen_policy_hash not in ("", policy_hash)
    caveats = [*evidence.caveats, *_gaps(covered, fragile, policy), *_thin(slices)]
    if changed:
        detail = "Judged by another policy than the one that was hashed before the run."
        caveats.append(Caveat(kind="policy", level="weak", detail=detail))
    caveats.sort(key=lambda caveat: _LEVELS.index(caveat.level))
    return Report(
        verdict=rules.verdict(decided),
        rules=tuple(decided),
        evidence_level=caveats[0].level if caveats else "strong",
        caveats=tuple(caveats),
        cases=len(cases),
        coverage=covered,
        paired=pair,
        shortfall=lacking,
        baseline=baseline,
        candidate=candidate,
        slices=tuple(slices),
        rag=sections.rag(cases, policy),
        behaviour=behaviour,
        configurations=evidence.configurations,
        blind=evidence.blind or policy.blind,
        policy=policy,
        policy_hash=policy_hash,
        policy_changed=changed,
        source=evidence.source,
        results_hash=evidence.results_hash,
    )


def _gaps(covered: float, fragile: bool, policy: Policy) -> Iterator[Caveat]:
    if covered < 1:
        detail = f"{percent(1 - covered)} of the evidence is missing." + f" {_OVERTURNED}" * fragile
        weak = fragile or covered < policy.min_coverage
        yield Caveat(kind="coverage", level="weak" if weak else "moderate", detail=detail)


def _could_overturn(cases: Sequence[Scored], policy: Policy, compared: bool) -> bool:
    """Results go missing on hard cases more than on easy ones, so ask whether the worst would matter."""
    worst = [
        each._replace(baseline=1.0 if each.baseline is None else each.baseline, candidate=each.candidate or 0)
        for each in cases
    ]
    return _holds(cases, policy, compared) and not _holds(worst, policy, compared)


def _holds(cases: Sequence[Scored], policy: Policy, compared: bool) -> bool:
    rate = figures.rate(cases, "candidate", policy)
    if rate is None or rate.rate < (policy.min_pass_rate or 0):
        return False
    if not compared or policy.margin is None:
        return True
    return rules.paired_state(figures.paired(cases, policy), policy.margin) == "pass"


def _thin(slices: Sequence[Slice]) -> Iterator[Caveat]:
    if thin := [f"{each.name} ({count(each.groups, 'independent case')})" for each in slices if each.thin]:
        decisive = any(each.thin and each.floor is not None for each in slices)
        detail = f"Too thin to say much: {some_of(thin)}."
        yield Caveat(kind="coverage", level="moderate" if decisive else "strong", detail=detail)
