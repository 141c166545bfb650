"""Charts as server-side SVG, which `charts.js` gives hover values and dragging.

Heights are pixels and widths are percentages, so a chart fills any width and its text keeps its size.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

from markupsafe import Markup, escape

Format = Callable[[float], str]

_TIME_STEPS = [timedelta(seconds=s) for s in (1, 5, 15, 30)]
_TIME_STEPS += [timedelta(minutes=m) for m in (1, 2, 5, 10, 15, 30, 60, 180, 360, 720)]
_TIME_STEPS += [timedelta(days=d) for d in (1, 2, 4, 7, 14, 28, 91, 364)]
_LONGEST_NAME = 28
_FLAG_LINES = 3
HUES = 6
"""How many series can be told apart. Their tones are `hue0` and so on."""


class Point(NamedTuple):
    """A value and the band around or behind it. A missing one leaves a gap."""

    at: datetime
    value: float | None
    low: float | None = None
    high: float | None = None
    tone: str = ""
    """Marks the point: good, warn, bad or info."""


class Line(NamedTuple):
    """One of several series on shared axes."""

    name: str
    points: Sequence[Point]
    tone: str = ""


class Bar(NamedTuple):
    """A count in the stretch of time that begins `at`, and the part of it that stands out."""

    at: datetime
    total: int
    failed: int = 0


class Span(NamedTuple):
    """A shaded stretch of time, such as an incident."""

    start: datetime
    end: datetime
    tone: str


class Mark(NamedTuple):
    """A moment worth knowing of, such as a new version's first request."""

    at: datetime
    name: str
    flag: str = ""
    """What is written on the chart, if that is shorter than the name."""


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
    start: float = 0
    end: float = 100

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 2)


def time_step(span: timedelta, most: int) -> timedelta:
    """The shortest round width that cuts `span` into no more than about `most` parts."""
    return next((step for step in _TIME_STEPS if step * most >= span), timedelta(days=span.days // most + 1))


def _ticks(values: Sequence[float], about: int, finest: float = 0) -> list[float]:
    """Round numbers that enclose the values."""
    low, high = min(values), max(values)
    if low == high > 0:  # or a rate that stays at 100% would get an axis above it
        low = 0
    rough = max((high - low or abs(high) or 0.04) / about, finest)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step + 1e-9)
    return [index * step for index in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]


def _tag(name: str, text: object = "", /, **attributes: object) -> Markup:
    # A page has thousands of tags, and Markup's own formatting is slow.
    pairs = "".join(f' {k.strip("_").replace("_", "-")}="{escape(v)!s}"' for k, v in attributes.items())
    return Markup(f"<{name}{pairs}>{escape(text)!s}</{name}>")


def _upright(kind: str, x: float, top: float, bottom: float) -> Markup:
    return _tag("line", class_=kind, x1=f"{x}%", x2=f"{x}%", y1=top, y2=bottom)


def _axis_label(text: str, index: int, count: int, x: float, y: float) -> Markup:
    """Of `count` labels, a narrow chart shows every second or fourth."""
    kind = "tick" + " half" * (count > 4 and index % 2 > 0) + " quarter" * (count > 8 and index % 4 > 0)
    return _tag("text", text, class_=kind, x=f"{x}%", y=y, text_anchor="middle")


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _figure(label: str, height: int, gutter: int, parts: Sequence[Markup], **data: object) -> Markup:
    """`gutter` is the room on the left, in characters."""
    kind = f"chart gutter{min(max(gutter + gutter % 2, 4), _LONGEST_NAME)}"
    svg = _tag("svg", Markup().join(parts), class_=kind, height=height, role="img", aria_label=label)
    return _tag("div", svg, class_="figure", **{f"data_{name}": value for name, value in data.items()})


def _nothing() -> Markup:
    return _tag("p", "No data yet.", class_="muted")


class _TimeFrame:
    """The axes, marks and hover values that lines and bars share."""

    def __init__(
        self, times: Sequence[datetime], ticks: Sequence[float], height: int, marks: Sequence[Mark]
    ) -> None:
        self.times, self.ticks, self.height = times, ticks, height
        self.marks = sorted(mark for mark in marks if times[0] <= mark.at <= times[-1])
        self.scale = _Scale(times[0].timestamp(), times[-1].timestamp())
        self.flags = self._flags()
        self.y = _Scale(
            ticks[0], ticks[-1], height - 22, 8 + 12 * max(map(len, self.flags.values()), default=0)
        )
        self.hints: dict[datetime, list[tuple[str, str]]] = defaultdict(list)

    def x(self, at: datetime) -> float:
        return self.scale(at.timestamp())

    def drawn(
        self, parts: Sequence[Markup], label: str, show: Format, selects: str, width: timedelta = timedelta()
    ) -> Markup:
        """A hover value stands in the middle of the `width` of time that it is about."""
        hints = [(self.x(at + width / 2), _when(at), lines) for at, lines in self.hints.items()]
        for at, together in groupby(self.marks, lambda mark: mark.at):
            hints.append((self.x(at), _when(at), [("info", f"New: {mark.name}") for mark in together]))
        return _figure(
            label,
            self.height,
            max(len(show(tick)) for tick in self.ticks),
            [*self._axes(show), *parts, *self._marks()],
            hints=json.dumps(sorted(hints), separators=(",", ":"), ensure_ascii=False),
            since=self.scale.low,
            until=self.scale.high,
            selects=selects,
        )

    def _axes(self, show: Format) -> Iterator[Markup]:
        for tick in self.ticks:
            yield _tag("line", class_="grid", x1=0, x2="100%", y1=self.y(tick), y2=self.y(tick))
            yield _tag("text", show(tick), x=-6, y=self.y(tick) + 4, text_anchor="end")
        closest = min((b - a for a, b in pairwise(self.times)), default=timedelta())
        seconds = time_step(max(self.times[-1] - self.times[0], closest * 10), 10).total_seconds()
        places = range(math.ceil(self.scale.low / seconds), math.floor(self.scale.high / seconds) + 1)
        for stamp in [place * seconds for place in places] or [self.scale.low]:
            at = datetime.fromtimestamp(stamp, UTC)
            text = f"{at:%b} {at.day}" if at.hour == at.minute == 0 else f"{at:%H:%M}"
            text = f"{at:%H:%M:%S}" if seconds < 60 else text
            yield _axis_label(text, round(stamp / seconds), len(places), self.scale(stamp), self.height - 5)

    def _flags(self) -> dict[float, list[str]]:
        """The lines to write at each place. Marks that nearly touch are named together."""
        flags: dict[float, list[str]] = {}
        place = -math.inf
        for mark in self.marks:
            if self.x(mark.at) > place + 2:
                place = self.x(mark.at)
            flags.setdefault(place, []).append(_short(mark.flag or mark.name))
        for names in flags.values():
            names[:] = dict.fromkeys(names)
            if len(names) > _FLAG_LINES:
                names[_FLAG_LINES - 1 :] = [f"and {len(names) - _FLAG_LINES + 1} more"]
        return flags

    def _marks(self) -> Iterator[Markup]:
        """Names are written where they have room. The hover values hold them all."""
        free = 0.0
        for x in dict.fromkeys(self.x(mark.at) for mark in self.marks):
            parts, flipped = [_upright("mark info", x, self.y.end - 8, self.y.start)], x > 55
            if x in self.flags and x - 30 * flipped >= free:
                place = {"x": f"{x}%", "text_anchor": "end" if flipped else "start"}
                kind = "flag later" if free else "flag"
                for line, name in enumerate(reversed(self.flags[x])):
                    parts.append(_tag("text", name, class_=kind, y=self.y.end - 10 - 12 * line, **place))
                free = x + 30 * (not flipped) + 1
            yield _tag("g", Markup().join(parts), class_="version")


def _when(at: datetime) -> str:
    at = at.astimezone(UTC)
    return f"{at:%Y-%m-%d %H:%M:%S} UTC" if at.second else f"{at:%Y-%m-%d %H:%M} UTC"


def time_series(
    points: Sequence[Point],
    *,
    label: str,
    show: Format = "{:,.4g}".format,
    spans: Sequence[Span] = (),
    marks: Sequence[Mark] = (),
    height: int = 200,
    selects: str = "",
) -> Markup:
    """A line over a band, in UTC. `label` is what a screen reader says, and `show` writes a value.

    Dragging opens the address `selects`, or else this page, with `since` and `until` set.
    """
    lines = [Line("", points)]
    return time_lines(lines, label=label, show=show, spans=spans, marks=marks, height=height, selects=selects)


def time_lines(
    lines: Sequence[Line],
    *,
    label: str,
    show: Format = "{:,.4g}".format,
    spans: Sequence[Span] = (),
    marks: Sequence[Mark] = (),
    height: int = 200,
    selects: str = "",
) -> Markup:
    """Several series on shared axes, with a legend of those that have a name."""
    values = [v for line in lines for point in line.points for v in point[1:4] if isinstance(v, int | float)]
    if not values:
        return _nothing()
    times = sorted({point.at for line in lines for point in line.points})
    if len(times) > 1 and any(times[-1] < mark.at < times[-1] + (times[-1] - times[-2]) for mark in marks):
        # The last point stands for the stretch of time that it begins.
        times.append(times[-1] + (times[-1] - times[-2]))
    frame = _TimeFrame(times, _ticks(values, max(3, height // 50)), height, marks)
    parts = []
    for span in spans:
        start, end = frame.x(span.start), frame.x(span.end)
        size = {"width": f"{end - start:.2f}%", "height": frame.y.start - frame.y.end}
        parts.append(_tag("rect", class_=f"span {span.tone}", x=f"{start}%", y=frame.y.end, **size))
    for line in lines:
        paths = Markup().join(_band_and_line(line.points, frame))
        stretched = _tag("svg", paths, viewBox=f"0 0 100 {height}", preserveAspectRatio="none")
        parts.append(_tag("g", stretched + Markup().join(_dots(line.points, frame)), class_=line.tone))
        for at, value, low, high, _ in line.points:
            if value is not None:
                band = "" if low is None or high is None else f" ({show(low)} to {show(high)})"
                frame.hints[at].append((line.tone, f"{line.name}{': ' * bool(line.name)}{show(value)}{band}"))
    keys = Markup().join(_tag("li", line.name, class_=line.tone) for line in lines if line.name)
    return frame.drawn(parts, label, show, selects) + (keys and _tag("ul", keys, class_="chart-legend"))


def _runs(corners: Sequence[tuple[float, ...] | None]) -> list[list[tuple[float, ...]]]:
    """The stretches between gaps."""
    return [[c for c in run if c] for present, run in groupby(corners, key=bool) if present]


def _band_and_line(points: Sequence[Point], frame: _TimeFrame) -> Iterator[Markup]:
    x, y = frame.x, frame.y
    band = [None if p.low is None or p.high is None else (x(p.at), y(p.low), y(p.high)) for p in points]
    for run in _runs(band):
        edge = [f"{at} {high}" for at, _, high in run] + [f"{at} {low}" for at, low, _ in reversed(run)]
        yield _tag("path", class_="band" if len(run) > 1 else "band lone", d=f"M{'L'.join(edge)}Z")
    for run in _runs([None if p.value is None else (x(p.at), y(p.value)) for p in points]):
        yield _tag("path", class_="line", d=f"M{'L'.join(f'{at} {value}' for at, value in run)}h0")


def _dots(points: Sequence[Point], frame: _TimeFrame) -> Iterator[Markup]:
    for point in points:
        if point.value is not None and (point.tone or len(points) <= 20):
            place = {"cx": f"{frame.x(point.at)}%", "cy": frame.y(point.value)}
            yield _tag("circle", class_=f"dot {point.tone}", r=2.5, **place)


def histogram(
    bars: Sequence[Bar],
    step: timedelta,
    *,
    label: str,
    marks: Sequence[Mark] = (),
    height: int = 130,
    selects: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> Markup:
    """Requests over time, in bars `step` wide (see `time_step`). Empty ones may be left out.

    The axis reaches to `since` and `until` if they are given.
    """
    if not any(bar.total for bar in bars):
        return _nothing()
    first, last = min(bar.at for bar in bars), max(bar.at for bar in bars) + step
    first, last = min(first, since or first), max(last, until or last)
    ticks = _ticks([0, *(bar.total for bar in bars)], max(2, height // 50), finest=1)
    frame, parts = _TimeFrame([first, first + step, last], ticks, height, marks), []
    width = frame.x(first + step)
    for bar in bars:
        place = {"x": f"{frame.x(bar.at) + 0.08 * width:.2f}%", "width": f"{0.84 * width:.2f}%"}
        for kind, count in (("bar", bar.total), ("bar bad", bar.failed)):
            if count:
                tall = round(max(frame.y.start - frame.y(count), 1.5), 2)
                parts.append(_tag("rect", class_=kind, y=frame.y.start - tall, height=tall, **place))
        frame.hints[bar.at].append(("", f"{bar.total:,} request{'s' * (bar.total != 1)}"))
        if bar.failed:
            frame.hints[bar.at].append(("bad", f"{bar.failed:,} failed"))
    return frame.drawn(parts, label, "{:,.0f}".format, selects, step)


def interval_plot(
    rows: Sequence[IntervalRow],
    *,
    label: str,
    show: Format = "{:,.4g}".format,
    marks: Sequence[tuple[float, str]] = (),
) -> Markup:
    """A dot and its interval for each row. `marks` are named vertical lines, such as a margin."""
    if not rows:
        return _nothing()
    ticks = _ticks([*(v for row in rows for v in row[1:4]), *(at for at, _ in marks)], 4)
    x = _Scale(ticks[0], ticks[-1])
    top = 18 if marks else 4
    bottom = top + 30 * len(rows)
    parts = []
    for index, tick in enumerate(ticks):
        parts.append(_upright("grid", x(tick), top, bottom))
        parts.append(_axis_label(show(tick), index, len(ticks), x(tick), bottom + 15))
    for at, name in marks:
        parts.append(_upright("mark", x(at), top, bottom))
        parts.append(_tag("text", name, x=f"{x(at)}%", y=top - 6, text_anchor="middle"))
    for index, row in enumerate(rows):
        y = top + 30 * index + 20
        drawn = [
            # A report that stands alone has no script, and shows this instead.
            _tag("title", f"{row.label}: {show(row.value)} ({show(row.low)} to {show(row.high)})"),
            _tag("rect", class_="reach", x=0, y=y - 18, width="100%", height=30),
            _tag("text", _short(row.label), class_="name", x=-14, y=y + 4),
            _tag("line", class_="interval", x1=f"{x(row.low)}%", x2=f"{x(row.high)}%", y1=y, y2=y),
            _tag("circle", class_="dot", cx=f"{x(row.value)}%", cy=y, r=4),
        ]
        parts.append(_tag("g", Markup().join(drawn), class_=f"entry {row.tone}"))
    return _figure(label, bottom + 20, max(len(row.label) for row in rows) + 2, parts, rows=len(rows))
