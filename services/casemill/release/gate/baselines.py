"""Baselines that any candidate would match. They may be meant, so they weaken the evidence and refuse nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from casemill.lib.ids import content_hash
from casemill.release.replay.public import ResultRow, RunCase
from casemill_contracts.api.replay import Manifest
from casemill_contracts.report import Caveat, Report

_ONE_REPLY = "The baseline gave one and the same reply"
_FEWEST_CASES = 10
_NEARLY_ALL = 0.9


def caveats(
    manifest: Manifest, cases: Mapping[str, RunCase], results: Iterable[ResultRow]
) -> Iterator[Caveat]:
    if manifest.against_itself:
        detail = (
            "Both sides are the same configuration, so the comparison shows only how much its answers vary."
        )
        yield Caveat(kind="method", level="weak", detail=detail)
    # Cases that open alike may well be answered alike, and count once.
    replies = {
        content_hash(cases[result.case_id].conversation.opening): content_hash(
            [result.output.answer.strip(), result.output.calls]
        )
        for result in results
        if result.config == "baseline" and result.output and result.output.replies
    }
    alike = max(Counter(replies.values()).values(), default=0)
    if len(replies) >= _FEWEST_CASES and alike >= _NEARLY_ALL * len(replies):
        detail = f"{_ONE_REPLY} to {alike:,} of {len(replies):,} different cases. Check that it was working."
        yield Caveat(kind="method", level="weak", detail=detail)


def gave_one_reply(report: Report) -> bool:
    return any(caveat.detail.startswith(_ONE_REPLY) for caveat in report.caveats)
