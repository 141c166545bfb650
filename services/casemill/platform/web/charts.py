"""Charts as server-side SVG. A page that shows one links `/static/web/charts.css`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

from markupsafe import Markup, escape

Format = Callable[[float], str]

_TIME_STEPS = [timedelta(minutes=m) for m in (1, 2, 5, 10, 15, 30, 60, 180, 360, 720)] + [
    timedelta(days=d) for d in (1, 2, 4, 7, 14, 28, 91, 364)
]


class Point(NamedTuple):
    """A value and the band around or behind it. A missing one leaves a gap."""

    at: datetime
    value: float | None
    low: float | None = None
    high: float | None = None
    tone: str = ""
    """Marks the point: good, warn, bad or info."""


class Span(NamedTuple):
    """A shaded stretch of time, such as an incident."""

    start: datetime
    end: datetime
    tone: str


class IntervalRow(NamedTuple):
    """One row of an interval plot."""

    label: str
    value: float
    low: float
    high: float
    tone: str = ""


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)


def _ticks(values: Sequence[float], about: int) -> list[float]:
    """Round numbers that enclose the values."""
    low, high = min(values), max(values)
    rough = (high - low or abs(high) or 0.04) / about
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step + 1e-9)
    return [index * step for index in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]


def _time_ticks(times: Sequence[datetime], about: int) -> Iterator[tuple[float, str]]:
    first, last = times[0], times[-1]
    finest = max((last - first) / about, min((b - a for a, b in pairwise(times)), default=timedelta()))
    step = next((step for step in _TIME_STEPS if step >= finest), last - first)
    seconds = step.total_seconds()
    stamps = range(math.ceil(first.timestamp() / seconds), math.floor(last.timestamp() / seconds) + 1)
    for stamp in [index * seconds for index in stamps] or [first.timestamp()]:
        at = datetime.fromtimestamp(stamp, UTC)
        yield stamp, f"{at:%b} {at.day}" if at.hour == at.minute == 0 else f"{at:%H:%M}"


def _tag(name: str, text: object = "", /, **attributes: object) -> Markup:
    # A page has thousands of tags, and Markup's own formatting is slow.
    pairs = "".join(f' {k.strip("_").replace("_", "-")}="{escape(v)!s}"' for k, v in attributes.items())
    return Markup(f"<{name}{pairs}>{escape(text)!s}</{name}>")


def _svg(label: str, width: int, height: int, parts: Sequence[Markup]) -> Markup:
    box = f"0 0 {width} {height}"
    return _tag("svg", Markup().join(parts), class_="chart", viewBox=box, role="img", aria_label=label)


def _runs(corners: Sequence[tuple[float, ...] | None]) -> list[list[tuple[float, ...]]]:
    """The stretches between gaps."""
    return [[c for c in run if c] for present, run in groupby(corners, key=bool) if present]


def time_series(
    points: Sequence[Point],
    *,
    label: str,
    show: Format = "{:,.4g}".format,
    spans: Sequence[Span] = (),
    width: int = 720,
    height: int = 200,
) -> Markup:
    """A line over a band, in UTC. `label` is what a screen reader says, and `show` writes a value."""
    values = [value for point in points for value in point[1:4] if isinstance(value, int | float)]
    if not values:
        return _tag("p", "No data yet.", class_="muted")
    ticks = _ticks(values, max(3, height // 50))
    left = 12 + 6.5 * max(len(show(tick)) for tick in ticks)
    x = _Scale(points[0].at.timestamp(), points[-1].at.timestamp(), left, width - 18)
    y = _Scale(ticks[0], ticks[-1], height - 22, 8)
    parts = []
    for span in spans:
        start, end = x(span.start.timestamp()), x(span.end.timestamp())
        size = {"width": round(end - start, 1), "height": y.start - y.end}
        parts.append(_tag("rect", class_=f"span {span.tone}", x=start, y=y.end, **size))
    for tick in ticks:
        parts.append(_tag("path", class_="grid", d=f"M{x.start} {y(tick)}H{x.end}"))
        parts.append(_tag("text", show(tick), x=left - 6, y=y(tick) + 4, text_anchor="end"))
    for stamp, text in _time_ticks([point.at for point in points], width // 80):
        parts.append(_tag("text", text, x=x(stamp), y=height - 5, text_anchor="middle"))
    return _svg(label, width, height, [*parts, *_band_and_line(points, x, y), *_dots(points, x, y, show)])


def _band_and_line(points: Sequence[Point], x: _Scale, y: _Scale) -> Iterator[Markup]:
    band = [
        None if p.low is None or p.high is None else (x(p.at.timestamp()), y(p.low), y(p.high))
        for p in points
    ]
    for run in _runs(band):
        edge = [f"{at} {high}" for at, _, high in run] + [f"{at} {low}" for at, low, _ in reversed(run)]
        yield _tag("path", class_="band" if len(run) > 1 else "band lone", d=f"M{'L'.join(edge)}Z")
    for run in _runs([None if p.value is None else (x(p.at.timestamp()), y(p.value)) for p in points]):
        yield _tag("path", class_="line", d=f"M{'L'.join(f'{at} {value}' for at, value in run)}h0")


def _dots(points: Sequence[Point], x: _Scale, y: _Scale, show: Format) -> Iterator[Markup]:
    for point in points:
        if point.value is not None:
            hint = _tag("title", f"{point.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC: {show(point.value)}")
            kind = f"dot {point.tone}" if point.tone or len(points) <= 20 else "dot hidden"
            yield _tag("circle", hint, class_=kind, cx=x(point.at.timestamp()), cy=y(point.value), r=2.5)


def interval_plot(
    rows: Sequence[IntervalRow],
    *,
    label: str,
    show: Format = "{:,.4g}".format,
    marks: Sequence[tuple[float, str]] = (),
    width: int = 720,
) -> Markup:
    """A dot and its interval for each row. `marks` are named vertical lines, such as a margin."""
    if not rows:
        return _tag("p", "No data yet.", class_="muted")
    ticks = _ticks([*(v for row in rows for v in row[1:4]), *(at for at, _ in marks)], width // 130)
    names = [row.label if len(row.label) <= 32 else f"{row.label[:31]}…" for row in rows]
    x = _Scale(ticks[0], ticks[-1], 24 + 6.5 * max(map(len, names)), width - 28)
    top = 18 if marks else 4
    bottom = top + 26 * len(rows)
    parts = []
    for tick in ticks:
        parts.append(_tag("path", class_="grid", d=f"M{x(tick)} {top}V{bottom}"))
        parts.append(_tag("text", show(tick), x=x(tick), y=bottom + 15, text_anchor="middle"))
    for at, name in marks:
        parts.append(_tag("path", class_="mark", d=f"M{x(at)} {top}V{bottom}"))
        parts.append(_tag("text", name, x=x(at), y=top - 6, text_anchor="middle"))
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        y = top + 26 * index + 13
        hint = _tag("title", f"{row.label}: {show(row.value)} ({show(row.low)} to {show(row.high)})")
        parts.append(_tag("text", name, class_="name", x=0, y=y + 4))
        parts.append(_tag("path", class_=f"interval {row.tone}", d=f"M{x(row.low)} {y}H{x(row.high)}"))
        parts.append(_tag("circle", hint, class_=f"dot {row.tone}", cx=x(row.value), cy=y, r=4))
    return _svg(label, width, bottom + 20, parts)
