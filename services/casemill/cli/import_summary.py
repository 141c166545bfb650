"""What `casemill run` says when it has ended."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from casemill.cli.common import fields_of
from casemill.cli.importing import Reader
from casemill.client import Client
from casemill.lib.bodies.columns import ratings_among
from casemill.lib.errors import Forbidden
from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.money import dollars
from casemill_contracts.api.assembly import ImportTotals
from casemill_contracts.api.drift import ImportDrift
from casemill_contracts.api.ingest import ListedImport


class _Findings(NamedTuple):
    """What sampling and drift made of imported traffic."""

    drawn: Counter[str]
    """By stratum."""
    drift: ImportDrift | None


class ImportSummary(NamedTuple):
    own: ListedImport
    counts: Mapping[str, int]
    """The rows, and what became of them."""
    totals: ImportTotals
    new_requests: int
    new_feedback: int
    findings: _Findings | None
    unused_columns: list[str]
    unanswered: int

    @classmethod
    def of(cls, client: Client, reader: Reader, before: ImportTotals) -> Self:
        after = client.requests.imported()
        # An erasure that ends meanwhile lowers the totals.
        new = max(0, after.requests - before.requests), max(0, after.feedback - before.feedback)
        own, columns = client.ingest.show_import(reader.import_id), reader.columns
        return cls(
            own, reader.counts, after, *new, _findings(client), list(columns.unused), columns.unanswered
        )

    def fields(self) -> dict[str, object]:
        fields = {"import_id": self.own.import_id, **self.counts, **fields_of(self.totals)}
        fields |= {"new_requests": self.new_requests, "new_feedback": self.new_feedback}
        if self.findings:
            drawn, drift = self.findings
            fields |= {"samples": drawn.total(), "strata": dict(drawn.most_common())}
            fields |= {"drift": fields_of(drift) if drift else None}
        return fields | {"unused_columns": self.unused_columns, "unanswered": self.unanswered}

    def lines(self) -> Iterator[str]:
        counts, totals, findings = self.counts, self.totals, self.findings
        unmatched = f", {totals.unmatched_feedback:,} without a request" * bool(totals.unmatched_feedback)
        yield rows_line(counts)
        yield f"Requests  {totals.requests:,} imported in all, {self.new_requests:,} new"
        yield f"Feedback  {totals.feedback:,} imported in all, {self.new_feedback:,} new{unmatched}"
        if totals.requests:
            yield f"Cost      {_cost(totals)}"
        yield from unanswered_lines(self.unanswered)
        yield from reading_lines(totals.unreplayable, totals.unread)
        if totals.removed:
            yield f"Removed   {_counted(totals.removed)}"
        if findings and findings.drawn:
            yield f"Samples   {findings.drawn.total():,} in all, drawn for labeling: {_counted(findings.drawn)}"
        elif findings:
            yield "Samples   none, since only a request with text can be one"
        if findings and findings.drift:
            yield from _drift_lines(findings.drift, is_own=bool(self.new_requests))
        yield from unused_lines(self.unused_columns)
        yield f"Import    {self.own.import_id} (to undo it: casemill imports undo {self.own.import_id})"
        if findings:
            yield "\nNext"
            yield from (f"  casemill {command:16}{purpose}" for command, purpose in _next_steps(findings))


def rows_line(counts: Mapping[str, int]) -> str:
    kinds = {
        "repeated": "seen before",
        "broken": "broken",
        "conflicts": "in conflict",
        "dropped": "dropped as erased",
    }
    problems = "".join(f", {counts[name]:,} {words}" for name, words in kinds.items() if counts[name])
    return f"Rows      {counts['rows']:,} read{problems}"


def reading_lines(unreplayable: Mapping[str, int], unread: Mapping[str, int]) -> Iterator[str]:
    if unreplayable:
        yield f"Replay    {sum(unreplayable.values()):,} cannot be replayed: {_counted(unreplayable)}"
    if unread:
        yield f"Not read  in traces, by cause: {_counted(unread)}"


def unanswered_lines(count: int) -> Iterator[str]:
    if count:
        yield (
            f"No answer for {counted(count, 'request')} of a batch in these files "
            "(its output and error files add them, under the same --app)"
        )


def unused_lines(unused: list[str]) -> Iterator[str]:
    if unused:
        yield f"Not kept  {', '.join(unused[:30])} (keep a column with --map attributes.NAME=COLUMN)"
    if ratings := ratings_among(unused):
        yield f"          To keep {ratings[0]} as feedback: --map {shlex.quote(f'feedback.rating={ratings[0]}')}"


def _drift_lines(drift: ImportDrift, *, is_own: bool) -> Iterator[str]:
    yield f"Drift     {'' if is_own else 'in the last import with new requests: '}{drift.summary}"
    yield from (f"          {line}" for line in drift.found)
    if more := drift.alerts - len(drift.found):
        yield f"          and {more:,} more"


def _cost(totals: ImportTotals) -> str:
    if totals.cost_usd is None:
        return "unknown, since no request has a cost, or tokens and a model with a known price"
    # Rounded down, so that 100% means all.
    share = 100 * totals.priced_requests // totals.requests
    return f"{dollars(totals.cost_usd)} for {totals.priced_requests:,} of {totals.requests:,} requests ({share}%)"


def _findings(client: Client) -> _Findings | None:
    """A token that may only send is not told."""
    try:
        frames = [frame for frame in client.samples.frames() if frame.origin == "import"]
        drift = client.drift.latest_import()
    except Forbidden:
        return None
    drawn: Counter[str] = Counter()
    for frame in frames:
        drawn.update({each.name: each.drawn for each in frame.strata if each.drawn})
    return _Findings(drawn, drift)


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(counts).most_common())


def _next_steps(findings: _Findings) -> Iterator[tuple[str, str]]:
    if findings.drift and findings.drift.alerts:
        yield "drift", "see what changed, when and in which traffic"
    if findings.drawn:
        yield "samples list", "see which requests were sampled, and why"
        yield "serve", "read and label the samples in the console"
        yield "quality", "estimate the pass rate of all requests from those labels"
    else:
        yield "requests list", "see each request's tokens, latency and error"
        yield "serve", "open the console"
