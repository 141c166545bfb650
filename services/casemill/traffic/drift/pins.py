"""Fixing a series' reference to a range of time. The step reads this log before it closes a window."""

from datetime import UTC, datetime

from casemill.lib.errors import BadInput, NotFound
from casemill.platform.db.store import Store
from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.decisions import reason_of
from casemill.traffic.drift.hourly.lookback import REFERENCE_WINDOWS
from casemill.traffic.drift.hourly.reference import MIN_WINDOWS
from casemill.traffic.drift.tables.profiles import volumes
from casemill.traffic.drift.tables.series import PinRow, Series, all_series, latest_pin
from casemill.traffic.redaction.public import typed_reason


def pin_for(caller: Caller, series: str) -> PinRow | None:
    """None while the reference rolls."""
    pinned = latest_pin(caller.context.store, series)
    if not (pinned and pinned.range):
        return None
    return pinned.model_copy(update={"why": typed_reason(caller, pinned.why)})


def series_named(store: Store, name: str | None) -> Series:
    """Without a name, the live one, or else the import that was judged last."""
    known = all_series(store)
    if series := next((each for each in known if name in (None, each.series)), None):
        return series
    if known:
        raise NotFound(f"No series has that name. Choose one of: {', '.join(each.series for each in known)}.")
    raise NotFound("No window has closed yet. Send traffic to `casemill serve`, or use `casemill run FILE`.")


def _traffic_in(store: Store, series: Series, span: tuple[datetime, datetime]) -> int:
    return sum(map(bool, volumes(store, series.series, *span).values()))


def _series_to_pin(store: Store, name: str | None, span: tuple[datetime, datetime] | None) -> Series:
    """Without a name, the first that has windows in the range, or for no range the first with a pin."""

    def fits(series: Series) -> bool:
        if span:
            return _traffic_in(store, series, span) > 0
        return bool((pinned := latest_pin(store, series.series)) and pinned.range)

    fitting = None if name else next(filter(fits, all_series(store)), None)
    return fitting or series_named(store, name)


def pin(caller: Caller, name: str | None, span: tuple[datetime, datetime] | None, why: str) -> PinRow:
    """Fix the reference to a range of time, or with no range let it roll."""
    context, start, end = caller.context, None, None
    if span:
        start, end = (each if each.tzinfo else each.replace(tzinfo=UTC) for each in span)
        span = start, end
    series = _series_to_pin(context.store, name, span)
    if span and not MIN_WINDOWS <= (windows := _traffic_in(context.store, series, span)) <= REFERENCE_WINDOWS:
        raise BadInput(
            f"That range holds {windows} closed windows with traffic in {series.series}, "
            f"and a reference needs {MIN_WINDOWS} to {REFERENCE_WINDOWS}. Choose another range."
        )
    reason = reason_of(context, why)
    row = PinRow(series=series.series, start=start, end=end, by=caller.name, why=reason, at=context.now())
    caller.audit("drift.pin" if span else "drift.unpin", [series.series])
    context.pipeline.commit("drift.pin", Outcome(rows=[row]))
    return row
