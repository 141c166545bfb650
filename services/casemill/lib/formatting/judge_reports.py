"""A job's report as titled tables, which the CLI and the console both show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Json = Mapping[str, Any]

_RATES = ("accuracy", "recall", "precision", "specificity")
_COUNTS = ("undecided", "invalid")


class Section(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""


def _share(share: Json, *, interval: bool = True) -> str:
    if not share["of"]:
        return "undefined (0/0)"
    ends = f", {share['low']:.1%} to {share['high']:.1%}" * interval
    return f"{share['hits']}/{share['of']} ({share['value']:.1%}{ends})"


def kappa(found: Json) -> str:
    return "{value:.2f} ({low:.2f} to {high:.2f})".format(**found["kappa"]) if found["kappa"] else "undefined"


def _points(estimate: Json | None) -> str:
    if estimate is None:
        return "not measured"
    return "{:+.1f} points ({:+.1f} to {:+.1f})".format(
        *(estimate[end] * 100 for end in ("value", "low", "high"))
    )


def _matrix(title: str, corner: str, counts: Json, note: str = "") -> Section:
    columns = [name.replace("_", " ") for name in next(iter(counts.values()))]
    rows = [[name.replace("_", " "), *(f"{n:,}" for n in row.values())] for name, row in counts.items()]
    return Section(title, [corner, *columns], rows, note)


def _agreements(title: str, first: str, parts: Json) -> Iterator[Section]:
    rows = [
        [
            name,
            f"{each['items']:,}",
            *(_share(each[rate], interval=False) for rate in _RATES),
            kappa(each),
            *(f"{each[count]:,}" for count in _COUNTS),
        ]
        for name, each in parts.items()
    ]
    if rows:
        yield Section(title, [first, "items", *_RATES, "kappa", *_COUNTS], rows)


def _position(position: Json) -> list[list[str]]:
    flips = f"{position['always_first']} always first, {position['always_second']} always second"
    return [
        ["same in both orders", _share(position["consistent"])],
        ["position bias", f"chose the first shown in {_share(position['first_chosen'])}; {flips}"],
    ]


def of_figures(found: Json, title: str) -> Iterator[Section]:
    pairs = {found["positive"], found["negative"]} == {"1", "2"}
    note = "A pair has a verdict only if both orders give it." if found["position"] else ""
    yield _matrix(title, "label \\ judge", found["confusion"], note)
    rows = [[name, _share(found[name])] for name in _RATES]
    rows += [["kappa", kappa(found)], *([name, f"{found[name]:,}"] for name in _COUNTS)]
    rows.append(["agreed, of all items", _share(found["agreed"])])
    rows += _position(found["position"]) if found["position"] else []
    towards = "the longer reply" if pairs else f"“{found['positive']}” on longer replies"
    rows.append(
        ["length bias", _points(found["length_bias"]) + f" towards {towards}" * bool(found["length_bias"])]
    )
    note = f"The positive class is “{found['positive']}”. Rates are of decided verdicts, with 95% intervals."
    yield Section("Agreement on pairs" if pairs else "Agreement", ["figure", "value"], rows, note)
    yield from _agreements("Each order alone", "order", found["orders"])
    yield from _agreements("By slice", "slice", found["slices"])


def _calibration(job: Json, report: Json) -> Iterator[Section]:
    title = f"{job['judge']} against {report['rubric']['items']:,} {job['source']} labels"
    matrix, rates, *others = of_figures(report["rubric"], title)
    rates.rows.append(["swayed by a plea for full marks", _share(report["swayed"])])
    rates.rows.append(["failed by rule, and left out", f"{report['by_rule']:,}"])
    if not report["pairwise"]:
        rates.rows.append(["position bias", "not measured: no label ranks two replies"])
    yield from (matrix, rates, *others)
    if pairs := report["pairwise"]:
        yield from of_figures(pairs, f"Choosing between two replies, on {pairs['items']:,} pairs")


def _bridge(job: Json, report: Json) -> Iterator[Section]:
    old, new = job["earlier"], job["judge"]
    yield _matrix(f"Verdicts on the same {report['items']:,} texts", f"{old} \\ {new}", report["moves"])
    rows = [
        [name, *(_share(each[side], interval=False) for side in ("before", "after")), _points(each["change"])]
        for name, each in {"all": report, **report["slices"]}.items()
    ]
    note = "On the texts that both decided. This change comes from the judge alone."
    yield Section("Pass rate", ["slice", old, new, "change"], rows, note)
    against = {{"before": old, "after": new}[side]: each for side, each in report["against_labels"].items()}
    yield from _agreements(f"Against {job['source']} labels", "judge", against)


def _comparison(job: Json, report: Json) -> Iterator[Section]:
    rows = [
        [name, *(f"{n:,}" for n in each["winners"].values()), _share(each["candidate_wins"])]
        for name, each in {"all": report, **report["slices"]}.items()
    ]
    headings = ["slice", *(name.replace("_", " ") for name in report["winners"]), "candidate's share of wins"]
    note = "A side wins only if it does in both orders."
    yield Section(f"The better side in {report['items']:,} cases of {job['run_id']}", headings, rows, note)
    rows = [
        ["settled by rule", f"{report['by_rule']:,}"],
        *_position(report["position"]),
        ["won by the longer reply", _share(report["longer_wins"])],
        ["uncertain, and queued for people", f"{report['queued']:,}"],
    ]
    yield Section("The judge", ["figure", "value"], rows)


def sections(job: Json) -> list[Section]:
    views = {"calibrate": _calibration, "bridge": _bridge, "compare": _comparison}
    return list(views[job["kind"]](job, job["report"])) if job["report"] else []


def headline(job: Json) -> str:
    """One sentence on where a job stands."""
    report = job["report"]
    if job["problem"]:
        return str(job["problem"])
    if job["state"] == "stopped":
        return "It was stopped."
    if job["state"] == "watching":
        return f"It scores {job['share'] * 100:g}% of each new frame, and has caught up."
    if report is None:
        return f"{job['done']:,} of {job['planned']:,} texts are judged."
    if job["kind"] == "calibrate":
        verdict = f"Not calibrated: {'; '.join(report['doubts'])}" if report["doubts"] else "Calibrated"
        return f"{verdict}. Kappa is {kappa(report['rubric'])}."
    if job["kind"] == "bridge":
        return f"The change in the pass rate since {job['earlier']}: {_points(report['change'])}."
    return f"The candidate's share of wins: {_share(report['candidate_wins'])}."
