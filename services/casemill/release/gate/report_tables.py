"""A report's tables and plots, shared by its page and its Markdown."""

from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from casemill.lib.formatting.counts import amount, counted
from casemill.lib.graders.retrieval import STAGES
from casemill.platform.web.charts import IntervalRow, interval_plot
from casemill.platform.web.naming import named
from casemill.release.gate.formatting import difference_text, fraction, percent, points, rate_text
from casemill_contracts.report import Behaviour, Measure, Paired, Rag, Rate, Report, Side, Slice

Table = list[list[str]]
"""Headings, then rows."""

TONES = {"pass": "good", "fail": "bad", "inconclusive": "warn", "incomplete": "neutral"}
TONES |= {"strong": "good", "moderate": "info", "weak": "warn"}
TONES |= {"critical": "bad", "loss": "bad", "gain": "good", "failed": "warn", "not graded": "neutral"}
LABELS = {
    "loss": "newly failing",
    "gain": "newly passing",
    "calibration": "grading",
    "cleanliness": "contamination",
}
"""For the kinds of case and of caveat whose stored names say little."""
_PLOTTED_SLICES = 14


def _counted(rate: Rate | None) -> str:
    return f"{rate_text(rate)}, {fraction(rate)}" if rate else "–"


def _figure(value: float | None, form: str) -> str:
    return "–" if value is None else form.format(value)


_SIDE_ROWS: dict[str, Callable[[Side], str]] = {
    "Pass rate": lambda side: _counted(side.raw),
    "Pass rate, weighted by traffic": lambda side: (
        f"{rate_text(side.weighted)}, on {side.weighted.n:,}" if side.weighted else "–"
    ),
    "Critical failures": lambda side: f"{side.critical:,}",
    "p95 latency": lambda side: _figure(side.p95_latency_ms, "{:,.0f} ms"),
    "Cost per correct case": lambda side: _figure(side.cost_per_correct, "{:.4g}"),
    "Handoff rate": lambda side: _figure(side.handoff_rate, "{:.1%}"),
    "Results": lambda side: ", ".join(
        f"{n:,} {status.replace('_', ' ')}" for status, n in side.statuses.items()
    ),
}


def sides(report: Report) -> Table:
    present = {"Baseline": report.baseline, "Candidate": report.candidate}
    columns = {name: side for name, side in present.items() if side}
    rows = ([name, *map(cell, columns.values())] for name, cell in _SIDE_ROWS.items())
    return [["", *columns], *(row for row in rows if set(row[1:]) != {"–"})]


def slices(heading: str, parts: Sequence[Slice]) -> Table:
    rows = [[heading, "Candidate", "Needs", "Baseline", "Difference", "p-value (Holm)"]]
    rows += (
        [
            named(each.name) + " (too few)" * each.thin,
            _counted(each.candidate),
            "–" if each.floor is None else percent(each.floor),
            fraction(each.baseline) if each.baseline else "–",
            difference_text(each.paired),
            _figure(each.p_holm, "{:.2g}"),
        ]
        for each in parts
    )
    return _without_empty_columns(rows)


def _without_empty_columns(rows: Table) -> Table:
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"–"}]
    return [list(row) for row in zip(*columns, strict=True)]


_MEASURES = {
    "recall": "Evidence retrieved (recall)",
    "given_recall": "Evidence given to the model",
    "precision": "Given passages that are evidence (precision)",
    "citation_validity": "Valid citations",
    "faithfulness": "Faithful answers, of those judged",
    "due_refusal": "Declined where it must",
    "over_refusal": "Refused where it must not",
}


def _measures(measures: Sequence[Measure], name: Callable[[Measure], str]) -> Table:
    def cell(rate: Rate | None) -> str:
        return f"{rate_text(rate)}, on {rate.n:,}" if rate else "–"

    rows = ([name(m), cell(m.baseline), cell(m.candidate), difference_text(m.paired)] for m in measures)
    return _without_empty_columns([["", "Baseline", "Candidate", "Difference"], *rows])


def _causes(rag: Rag) -> Table:
    sides = rag.baseline_causes, rag.candidate_causes
    causes = [*STAGES, *(["other"] if any("other" in side for side in sides) else [])]
    rows = ([cause.capitalize(), *(f"{side.get(cause, 0):,}" for side in sides)] for cause in causes)
    return [["Stage", "Baseline", "Candidate"], *(rows if any(sides) else ())]


def _changes(behaviour: Behaviour) -> Table:
    rows = (
        [
            each.name,
            _counted(each.candidate),
            fraction(each.held) if each.held else "–",
            fraction(each.baseline) if each.baseline else "–",
            difference_text(each.paired),
        ]
        for each in behaviour.changes
    )
    headings = ["Change", "Candidate", "Where it passed the original case", "Baseline", "Difference"]
    return _without_empty_columns([headings, *rows])


def sections(report: Report) -> Iterator[tuple[str, Table]]:
    """Every table under its heading. Some may have no row."""
    yield "Figures", sides(report)
    yield "Slices", slices("Slice", report.slices)
    yield "Topics", slices("Topic", report.topics)
    if rag := report.rag:
        indexes = ", ".join(report.configurations.index_versions) if report.configurations else ""
        heading = f"Retrieval: {counted(rag.cases, 'case')}" + f", index {indexes}" * bool(indexes)
        yield heading, _measures(rag.measures, lambda each: _MEASURES[each.name])
        yield "Where those cases failed", _causes(rag)
    if pairs := report.behaviour:
        yield f"Behaviour pairs: {counted(pairs.cases, 'synthetic case')}", _changes(pairs)
        yield "Safety and over-refusal", _measures(pairs.refusals, _refusal_name)
    yield "What differs between the sides", differences(report)


def _refusal_name(measure: Measure) -> str:
    return f"{_MEASURES[measure.name]}: {'synthetic' if measure.synthetic else 'other'} cases"


def differences(report: Report) -> Table:
    found = report.configurations.differences if report.configurations else ()
    return [["Setting", "Baseline", "Candidate"], *([d.setting, d.baseline, d.candidate] for d in found)]


def paired_line(report: Report) -> str:
    if not (pair := report.paired):
        return ""
    related = f" in {pair.groups:,} groups, worth {pair.effective_n:,.0f} independent ones"
    return (
        f"Both sides were graded on {counted(pair.n, 'case')}{related * (pair.groups < pair.n)}. "
        f"Only the candidate passed {amount(pair.gain)}, and only the baseline {amount(pair.loss)}. "
        f"Intervals are {percent(1 - report.policy.alpha_per_look)}"
        f" ({'Tango' if report.policy.interval == 'tango' else 'exact'})."
    )


def difference_plot(report: Report) -> Markup:
    margin = report.policy.margin

    def row(label: str, pair: Paired) -> IntervalRow:
        tone = "bad" if pair.high < 0 else "good" if pair.low >= -(margin or 0) else "neutral"
        return IntervalRow(label, pair.difference, pair.low, pair.high, tone)

    pairs = [("All cases", report.paired), *((each.name, each.paired) for each in report.slices)]
    return interval_plot(
        [row(label, pair) for label, pair in pairs[: _PLOTTED_SLICES + 1] if pair],
        label="The candidate's pass rate minus the baseline's, in points",
        show=points,
        marks=[(0, ""), *([(-margin, "margin")] if margin else [])],
    )


def rate_plot(report: Report) -> Markup:
    def row(label: str, rate: Rate, floor: float | None) -> IntervalRow:
        tone = "neutral" if floor is None else "good" if rate.rate >= floor else "bad"
        return IntervalRow(label, rate.rate, rate.low, rate.high, tone)

    policy = report.policy
    rates = [("All cases", report.candidate.raw, policy.min_pass_rate)]
    rates += [(each.name, each.candidate, each.floor) for each in report.slices[:_PLOTTED_SLICES]]
    floors = dict.fromkeys(filter(None, (policy.min_pass_rate, policy.min_slice_pass_rate)))
    return interval_plot(
        [row(label, rate, floor) for label, rate, floor in rates if rate],
        label="The candidate's pass rate",
        show=percent,
        marks=[(floor, percent(floor)) for floor in floors],
    )
