"""From each candidate's evidence to a recommendation. Vetoes come first, and cost decides among the rest."""

import math
from collections.abc import Sequence

from casemill.lib.formatting.money import digits
from casemill.lib.stats.planning import KNOWN_BUGS_HINT
from casemill.release.gate.formatting import percent
from casemill.release.gate.verdict import Evidence, judge
from casemill_contracts.api.candidates import ComparedCandidate
from casemill_contracts.policy import Policy
from casemill_contracts.report import Report

_BEST_FIRST = ("PASS", "INCONCLUSIVE", "INCOMPLETE", "FAIL")


def shared(policy: Policy, candidates: int) -> Policy:
    """Each candidate is another chance of a false pass, so they share alpha (Bonferroni)."""
    return policy.model_copy(update={"alpha": policy.alpha / candidates})


def compared(
    label: str, own: Report, evidence: Evidence, candidates: int, unsound: Sequence[str] = ()
) -> ComparedCandidate:
    """Wider intervals may take a PASS away. They never excuse what the run's own report found."""
    wider = judge(evidence, shared(own.policy, candidates))
    deciding, side = wider if own.verdict in ("PASS", wider.verdict) else own, wider.candidate
    where = " in its own report" * (deciding is own)
    broken = [
        (rule.state, f"{rule.name}{where}: {rule.detail.removesuffix(KNOWN_BUGS_HINT).rstrip()}")
        for rule in deciding.rules
        if rule.state != "pass"
    ]
    doubts = [words for state, words in broken if state == "inconclusive"]
    if (own.verdict, wider.verdict) == ("PASS", "INCONCLUSIVE"):
        doubts.insert(
            0, f"It passes alone, but not as one of {candidates} candidates, which need stronger evidence."
        )
    ruling_out = ("fail", "incomplete") if deciding.verdict == "INCOMPLETE" else ("fail",)
    vetoes = [words for state, words in broken if state in ruling_out]
    return ComparedCandidate(
        label=label,
        run_id=None,
        candidate=None,
        report_id=None,
        verdict=deciding.verdict,
        own_verdict=own.verdict,
        sound=not unsound,
        vetoes=[*vetoes, *unsound],
        doubts=doubts,
        evidence_level=own.evidence_level,
        pass_rate=side.raw,
        paired=wider.paired,
        critical=side.critical,
        cost_per_correct=side.cost_per_correct,
        p95_latency_ms=side.p95_latency_ms,
        handoff_rate=side.handoff_rate,
        slices=wider.slices,
    )


def passes(candidate: ComparedCandidate) -> bool:
    return candidate.verdict == "PASS" and candidate.sound


def by_cost(candidates: Sequence[ComparedCandidate]) -> bool:
    """An unknown cost is neither low nor high, so one of them leaves cost out for all."""
    return all(each.cost_per_correct is not None for each in candidates if passes(each))


def ranked(candidates: Sequence[ComparedCandidate]) -> list[ComparedCandidate]:
    priced = by_cost(candidates)

    def place(each: ComparedCandidate) -> tuple[object, ...]:
        cost = each.cost_per_correct if priced and passes(each) else 0
        latency = math.inf if each.p95_latency_ms is None else each.p95_latency_ms
        standing = bool(each.vetoes), _BEST_FIRST.index(each.verdict), cost
        return *standing, each.critical, -_rate(each), latency, each.label

    ordered = sorted(candidates, key=place)
    best = ordered[0] if passes(ordered[0]) else None
    return [
        each.model_copy(
            update={
                "recommended": each is best,
                "behind": "" if each is best else why_behind(each, best, priced),
            }
        )
        for each in ordered
    ]


def why_behind(loser: ComparedCandidate, winner: ComparedCandidate | None, priced: bool) -> str:
    """Empty if the figures give no reason."""
    if loser.vetoes or loser.doubts or winner is None:
        return " ".join(loser.vetoes or loser.doubts)
    ours, theirs = loser.cost_per_correct, winner.cost_per_correct
    if priced and ours is not None and theirs is not None and ours > theirs:
        return f"It costs {digits(ours)} for each correct case, against {digits(theirs)}."
    if loser.critical > winner.critical:
        return f"It has more critical failures: {loser.critical:,} against {winner.critical:,}."
    if _rate(loser) < _rate(winner):
        return f"It passes {percent(_rate(loser))} of the cases, against {percent(_rate(winner))}."
    # Latency varies from run to run, so it only breaks ties.
    tied = (loser.critical, _rate(loser)) == (winner.critical, _rate(winner)) and (
        ours == theirs or not priced
    )
    if (
        tied
        and loser.p95_latency_ms
        and winner.p95_latency_ms
        and loser.p95_latency_ms > winner.p95_latency_ms
    ):
        return f"Its p95 latency is {loser.p95_latency_ms:,.1f} ms, against {winner.p95_latency_ms:,.1f} ms."
    return ""


def _rate(candidate: ComparedCandidate) -> float:
    return candidate.pass_rate.rate if candidate.pass_rate else 0.0
