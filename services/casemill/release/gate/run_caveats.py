"""What limits a replay's evidence: where its cases came from, how it was run, and what went ungraded."""

from collections import Counter
from collections.abc import Iterator

from casemill.lib.formatting.counts import counted
from casemill.lib.graders.verdict import JUDGE_FAILED
from casemill.release.gate.replayed import ReplayedRun
from casemill.review.curation.public import trust_in
from casemill_contracts.report import Caveat


def run_caveats(run: ReplayedRun) -> list[Caveat]:
    return [*_cleanliness(run), *_method(run), *_ungraded(run)]


def not_comparable(reason: str) -> str:
    return f"The snapshot is not comparable: {reason.rstrip('.')}."


def _ungraded(run: ReplayedRun) -> Iterator[Caveat]:
    results = run.results.values()
    if again := sum(result.earlier_timeouts > 0 for result in results):
        detail = (
            f"After a timeout, {counted(again, 'result')} had to be asked again, when the run was resumed."
        )
        yield Caveat(kind="method", level="moderate", detail=detail)
    if spoiled := sum(result.reason == JUDGE_FAILED for result in results):
        detail = f"The judge gave no valid reply on {counted(spoiled, 'result')}. {run.resume_advice}"
        yield Caveat(kind="coverage", level="moderate", detail=detail)
    if unexercised := sum(result.reason == "unexercised" for result in results):
        detail = f"{counted(unexercised, 'result')} ended too early for every check to be exercised."
        yield Caveat(kind="coverage", level="moderate", detail=detail)


def _cleanliness(run: ReplayedRun) -> Iterator[Caveat]:
    source = run.manifest.source
    if not source.snapshot_id:
        detail = "The cases come straight from traffic, and were not checked against training data."
        yield Caveat(kind="cleanliness", level="moderate", detail=detail)
        return
    trust = trust_in(run.store, source.snapshot_id)
    for reason in trust.not_comparable:
        yield Caveat(kind="cleanliness", level="weak", detail=not_comparable(reason))
    if not trust.training_checked:
        detail = "The cases were not checked against training data."
        yield Caveat(kind="cleanliness", level="moderate", detail=detail)
    if not run.row.split and trust.holdout == "sealed":
        detail = "The snapshot's sealed holdout was not replayed, so any critical cases in it are untested."
        yield Caveat(kind="coverage", level="strong", detail=detail)
    if run.row.split == "holdout" and trust.holdout == "opened":
        detail = "The holdout was opened, so it now counts as an ordinary regression set."
        yield Caveat(kind="cleanliness", level="moderate", detail=detail)


def _method(run: ReplayedRun) -> Iterator[Caveat]:
    manifest = run.manifest
    if manifest.function:
        detail = (
            "The candidate is a function that ran outside Casemill, so the results rest on what it reported."
        )
        yield Caveat(kind="method", level="moderate", detail=detail)
    if manifest.checks_from:
        detail = f"The checks were taken from {manifest.checks_from} after the outputs were known."
        yield Caveat(kind="policy", level="moderate", detail=detail)
    if manifest.agreement_cases:
        detail = (
            f"On {counted(manifest.agreement_cases, 'case')} this report measures agreement with "
            "production, which may itself be wrong."
        )
        yield Caveat(kind="calibration", level="moderate", detail=detail)
    if manifest.source.left_out:
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in sorted(manifest.source.left_out.items()))
        yield Caveat(kind="coverage", level="moderate", detail=f"Left out before the run: {reasons}.")
    if where := manifest.source.where:
        detail = f"Only requests with {' and '.join(where)} were replayed. It says nothing of the others."
        yield Caveat(kind="coverage", level="moderate", detail=detail)
    if split := run.row.split:
        yield Caveat(kind="coverage", level="strong", detail=f"The set is the snapshot's {split} split.")
    results = [result for result in run.results.values() if result.config == "candidate"]
    if any(result.approximate for result in results):
        seen = Counter(bool(result.output and result.output.divergence) for result in results)
        detail = (
            f"Results are approximate: the text is redacted, and recordings answered the tools "
            f"({manifest.mode} mode). The candidate made "
            f"{counted(sum(result.attempted_writes for result in results), 'call')} that would change something, "
            f"and {counted(seen[True], 'attempt')} ended at a call that the recording has no result for."
        )
        sources = Counter(each.source for r in results if r.output for each in r.output.supplied)
        if sources:
            stubbed = counted(sources.total() - sources["session"], "call")
            detail += f" Stubs answered {stubbed}, and other requests of the session {sources['session']:,}."
        yield Caveat(kind="method", level="strong", detail=detail)
