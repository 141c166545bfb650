"""From cases and a policy to a report. The same inputs, in any order, give the same report."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from casemill.lib.ids import content_hash
from casemill.release.gate import caveats, certain_failure, figures, rules, sections
from casemill.release.gate.evidence import Case, score
from casemill_contracts.policy import Policy
from casemill_contracts.report import Caveat, Configurations, Level, Report, Rule, SetPart, Source

_LEVELS: tuple[Level, ...] = ("weak", "moderate", "strong")


@dataclass(frozen=True)
class Evidence:
    """Results, and what their source knows about them."""

    cases: Sequence[Case]
    configurations: Configurations
    results_hash: str
    source: Source = field(default_factory=Source)
    selection: SetPart | None = None
    blind: bool = False
    """Whether the run was blind. Judging it by another policy does not lift that."""
    rules: Sequence[Rule] = ()
    """Constraints that the source has decided, such as whether the run ended."""
    caveats: Sequence[Caveat] = ()
    failed_fast: bool = False
    """Whether the run was stopped because it could only fail."""


def judge(evidence: Evidence, policy: Policy, open_pages: Sequence[str] = ()) -> Report:
    compared, selection = evidence.configurations.baseline is not None, evidence.selection
    scored = [score(case, policy, compared) for case in sorted(evidence.cases, key=lambda case: case.case_id)]
    cases, derived = ([each for each in scored if bool(each.case.change) == made] for made in (False, True))
    covered = round(sum(each.covered for each in cases) / max(1, len(cases)), 10)
    baseline = figures.side(cases, derived, "baseline", policy) if compared else None
    candidate = figures.side(cases, derived, "candidate", policy)
    behaviour = sections.behaviour(cases, derived, policy)
    pair, slices, lacking = figures.paired(cases, policy), figures.slices(cases, policy), None

    decided = [
        *rules.vetoes(scored, policy),
        *evidence.rules,
        rules.coverage(covered, len(cases), selection, baseline, candidate, policy),
    ]
    if compared and policy.margin is not None:
        if pair and rules.paired_state(pair, policy.margin) == "inconclusive":
            lacking = figures.shortfall(pair, policy)
        decided.append(rules.non_inferiority(pair, policy.margin, lacking))
        decided += rules.regressions(slices, policy.margin, policy, "slice", "Slice regressions")
    decided += [*rules.ceilings(candidate, policy), *rules.floors(candidate.raw, slices, policy)]
    decided += sections.behaviour_rules(behaviour, policy)
    if evidence.failed_fast:
        decided += certain_failure.beyond_recovery(scored, policy)
    if rules.verdict(decided) == "PASS":
        decided += rules.usefulness(candidate.raw, pair, policy)
        decided += sections.unjudged_rules(behaviour, policy)
    fragile = policy.min_coverage <= covered < 1 and caveats.could_overturn(cases, policy, compared)
    if fragile and (run_id := evidence.source.run_id):
        detail = f"{caveats.OVERTURNED} `casemill runs results {run_id}` says why each is missing."
        decided.append(Rule(name="Missing results", state="incomplete", detail=detail))
    if rules.verdict(decided) == "PASS":
        decided += rules.timeouts(scored, policy)
    if policy.hold_on_page:
        decided.append(rules.hold(open_pages))

    policy_hash = content_hash(policy)
    changed = evidence.source.frozen_policy_hash not in ("", policy_hash)
    limits = [
        *evidence.caveats,
        *caveats.partial(selection),
        *caveats.gaps(covered, fragile, policy),
        *caveats.precision(cases, pair, candidate.raw, policy),
        *sections.unjudged_caveats(behaviour, policy),
        *caveats.thin(slices),
        *caveats.worse_topics(topics := figures.topics(cases, policy), policy),
    ]
    if changed:
        detail = "This policy was chosen after the run, which was started with another."
        limits.append(Caveat(kind="policy", level="weak", detail=detail))
    limits.sort(key=lambda caveat: _LEVELS.index(caveat.level))
    return Report(
        verdict=rules.verdict(decided),
        rules=tuple(decided),
        evidence_level=limits[0].level if limits else "strong",
        caveats=tuple(limits),
        cases=len(cases),
        selection=selection,
        coverage=covered * selection.taken / selection.of if selection else covered,
        paired=pair,
        shortfall=lacking,
        baseline=baseline,
        candidate=candidate,
        slices=tuple(slices),
        topics=tuple(topics),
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
