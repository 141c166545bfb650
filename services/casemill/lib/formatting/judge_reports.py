"""A job's report as titled tables, which the CLI and the console both show."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from casemill.lib.formatting.shares import percent
from casemill_contracts.api.judge_reports import (
    BridgeReport,
    CalibrationReport,
    JudgeFigures,
    LabelAgreement,
    PairwiseReport,
    PositionBias,
    Proportion,
)
from casemill_contracts.api.judges import JudgeJob
from casemill_contracts.estimate import Estimate


class Section(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""


def _share(share: Proportion, *, interval: bool = True) -> str:
    if not share.of:
        return "undefined (0/0)"
    ends = f", {percent(share.low)} to {percent(share.high)}" * interval
    return f"{share.hits}/{share.of} ({percent(share.value)}{ends})"


def _kappa(kappa: Estimate | None) -> str:
    return f"{kappa.value:.2f} ({kappa.low:.2f} to {kappa.high:.2f})" if kappa else "undefined"


def _points(change: Estimate | None) -> str:
    if change is None:
        return "not measured"
    return f"{change.value * 100:+.1f} points ({change.low * 100:+.1f} to {change.high * 100:+.1f})"


def _matrix(title: str, corner: str, counts: Mapping[str, Mapping[str, int]], note: str = "") -> Section:
    columns = [name.replace("_", " ") for name in next(iter(counts.values()))]
    rows = [[name.replace("_", " "), *(f"{n:,}" for n in row.values())] for name, row in counts.items()]
    return Section(title, [corner, *columns], rows, note)


def _rates(found: LabelAgreement, *, interval: bool) -> dict[str, str]:
    return {
        "accuracy": _share(found.accuracy, interval=interval),
        "recall": _share(found.recall, interval=interval),
        "precision": _share(found.precision, interval=interval),
        "specificity": _share(found.specificity, interval=interval),
        "kappa": _kappa(found.kappa),
        "undecided": f"{found.undecided:,}",
        "invalid": f"{found.invalid:,}",
    }


def _agreements(title: str, first: str, parts: Mapping[str, LabelAgreement]) -> Iterator[Section]:
    rows = [
        {first: name, "items": f"{each.items:,}", **_rates(each, interval=False)}
        for name, each in parts.items()
    ]
    if rows:
        yield Section(title, list(rows[0]), [list(row.values()) for row in rows])


def _position(position: PositionBias) -> list[list[str]]:
    flips = f"{position.always_first} always first, {position.always_second} always second"
    return [
        ["same in both orders", _share(position.consistent)],
        ["position bias", f"chose the first shown in {_share(position.first_chosen)}; {flips}"],
    ]


def of_figures(found: JudgeFigures, title: str) -> Iterator[Section]:
    pairs = {found.positive, found.negative} == {"1", "2"}
    note = "A pair has a verdict only if both orders give it." if found.position else ""
    yield _matrix(title, "label \\ judge", found.confusion, note)
    rows = [[name, value] for name, value in _rates(found, interval=True).items()]
    rows.append(["agreed, of all items", _share(found.agreed)])
    rows += _position(found.position) if found.position else []
    towards = "the longer reply" if pairs else f"“{found.positive}” on longer replies"
    rows.append(["length bias", _points(found.length_bias) + f" towards {towards}" * bool(found.length_bias)])
    note = f"The positive class is “{found.positive}”. Rates are of decided verdicts, with 95% intervals."
    yield Section("Agreement on pairs" if pairs else "Agreement", ["figure", "value"], rows, note)
    yield from _agreements("Each order alone", "order", found.orders)
    yield from _agreements("By slice", "slice", found.slices)


def _calibration(job: JudgeJob, report: CalibrationReport) -> Iterator[Section]:
    title = f"{job.judge} against {report.rubric.items:,} {job.source} labels"
    matrix, rates, *others = of_figures(report.rubric, title)
    rates.rows.append(["passed a bad reply that asked for full marks", _share(report.swayed)])
    rates.rows.append(["failed by rule, and left out", f"{report.by_rule:,}"])
    if not report.pairwise:
        rates.rows.append(["position bias", "not measured: no label ranks two replies"])
    yield from (matrix, rates, *others)
    if pairs := report.pairwise:
        yield from of_figures(pairs, f"Choosing between two replies, on {pairs.items:,} pairs")


def _bridge(job: JudgeJob, report: BridgeReport) -> Iterator[Section]:
    old, new = job.earlier, job.judge
    yield _matrix(f"Verdicts on the same {report.items:,} texts", f"{old} \\ {new}", report.moves)
    rows = [
        [name, *(_share(side, interval=False) for side in (each.before, each.after)), _points(each.change)]
        for name, each in {"all": report, **report.slices}.items()
    ]
    note = "On the texts that both decided. This change comes from the judge alone."
    yield Section("Pass rate", ["slice", old, new, "change"], rows, note)
    against = {{"before": old, "after": new}[side]: each for side, each in report.against_labels.items()}
    yield from _agreements(f"Against {job.source} labels", "judge", against)


def _comparison(job: JudgeJob, report: PairwiseReport) -> Iterator[Section]:
    rows = [
        [name, *(f"{n:,}" for n in each.winners.values()), _share(each.candidate_wins)]
        for name, each in {"all": report, **report.slices}.items()
    ]
    headings = ["slice", *(name.replace("_", " ") for name in report.winners), "candidate's share of wins"]
    note = "A side wins only if it does in both orders."
    yield Section(f"The better side in {report.items:,} cases of {job.run_id}", headings, rows, note)
    rows = [
        ["settled by rule", f"{report.by_rule:,}"],
        *_position(report.position),
        ["won by the longer reply", _share(report.longer_wins)],
        ["uncertain, and queued for people", f"{report.queued:,}"],
    ]
    yield Section("The judge", ["figure", "value"], rows)


def sections(job: JudgeJob) -> list[Section]:
    match job.report:
        case CalibrationReport():
            return list(_calibration(job, job.report))
        case BridgeReport():
            return list(_bridge(job, job.report))
        case PairwiseReport():
            return list(_comparison(job, job.report))
    return []


def headline(job: JudgeJob) -> str:
    """One sentence on where a job stands."""
    if job.problem:
        return job.problem
    if job.state == "stopped":
        return "It was stopped."
    if job.state == "watching":
        return f"It scores {job.share * 100:g}% of each new random sample, and has caught up."
    match job.report:
        case CalibrationReport(doubts=doubts, rubric=rubric):
            verdict = f"Not calibrated: {'; '.join(doubts)}" if doubts else "Calibrated"
            return f"{verdict}. Kappa is {_kappa(rubric.kappa)}."
        case BridgeReport(change=change):
            return f"The change in the pass rate since {job.earlier}: {_points(change)}."
        case PairwiseReport(candidate_wins=wins):
            return f"The candidate's share of wins: {_share(wins)}."
    return f"{job.done:,} of {job.planned:,} texts are judged."
