"""Which alerts are muted. When in doubt, an alert is not."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from casemill.platform.stage import Context
from casemill.traffic.drift.tables.mutes import mutes_since
from casemill_contracts.api.drift import Alert, AlertEvidence, Mute


class MuteScope(NamedTuple):
    """One thing that an alert is about."""

    signal: str
    slices: tuple[str, ...]

    def is_under(self, mute: Mute) -> bool:
        return mute.signal in (None, self.signal) and set(mute.slices) <= set(self.slices)


def held_by(alert: AlertEvidence) -> list[MuteScope]:
    """Its headline, and what moved with it."""
    held = [MuteScope(alert.signal, alert.slices)]
    for move in alert.also:
        if not move.echo:
            held.append(MuteScope(move.signal, (move.slice, *move.overlaps) if move.slice else ()))
    return list(dict.fromkeys(held))


def scopes_of(alert: AlertEvidence) -> list[MuteScope]:
    """The fewest mutes, each of one signal, that cover an alert."""
    held = held_by(alert)
    return [
        each
        for each in held
        if not any(other.signal == each.signal and set(other.slices) < set(each.slices) for other in held)
    ]


def with_mutes(context: Context, alerts: Iterable[Alert]) -> list[Alert]:
    """The alerts with `muted`, `muted_until` and `mute_ids` set, which depend on the time."""
    now = context.now()
    dated = [(alert, now if alert.is_open else alert.step_to(alert.state).at) for alert in alerts]
    mutes = mutes_since(context.store, min(moment for _, moment in dated)) if dated else []
    return [_marked(alert, mutes, moment) for alert, moment in dated]


def _marked(alert: Alert, mutes: Sequence[Mute], moment: datetime) -> Alert:
    holding = [mute for mute in mutes if mute.holds_at(moment)]
    covers = [list(filter(each.is_under, holding)) for each in held_by(alert)]
    if not all(covers):
        return alert
    return alert.model_copy(
        update={
            "muted": alert.is_open,
            "muted_until": min(max(mute.ended_at or mute.until for mute in each) for each in covers),
            "mute_ids": tuple(dict.fromkeys(mute.mute_id for each in covers for mute in each)),
        }
    )
