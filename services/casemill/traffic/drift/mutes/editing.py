"""Making, listing and ending mutes."""

from collections.abc import Sequence
from datetime import timedelta

from casemill.lib.errors import BadInput, NotFound
from casemill.lib.ids import derive_id
from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.decisions import RETRY, alert_named, check_unchanged, deciding, reason_of
from casemill.traffic.drift.mutes.matching import scopes_of
from casemill.traffic.drift.mutes.typed_slices import slices_meant
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.slices import dimension_of
from casemill.traffic.drift.tables.mutes import MUTES, MuteRow, mutes_since
from casemill.traffic.redaction.public import typed_reason
from casemill_contracts.api.drift import AlertMute, Mute, NewMute

_Scope = tuple[str | None, tuple[str, ...]]
"""A signal and slices."""


def mutes_for(caller: Caller, *, ended: bool = False) -> list[Mute]:
    """Those that hold now, or all."""
    found = mutes_since(caller.context.store, EPOCH if ended else caller.context.now())
    return [_shown(caller, each) for each in found]


def _shown(caller: Caller, row: MuteRow) -> Mute:
    return Mute(**dict(row) | {"why": typed_reason(caller, row.why)})


def mute(caller: Caller, wanted: NewMute) -> Mute:
    signal, given = wanted.signal or None, [each for each in wanted.slices if each.strip()]
    if not (signal or given):
        raise BadInput(
            "Name a signal, a slice such as tenant=acme, or both. All alerts cannot be muted at once."
        )
    if signal and signal not in SIGNALS:
        raise BadInput(f"There is no such signal. Choose one of: {', '.join(sorted(SIGNALS))}.")
    seen = slices_meant(caller.context, given)
    of_one_value = [dimension_of(name) for name in seen if not name.startswith("tool=")]
    if len(set(of_one_value)) < len(of_one_value):
        raise BadInput(
            "A mute covers only requests that are in all of its slices, and no request can be in both of these. "
            "Mute each one separately."
        )
    unseen = tuple(name for name in seen if not seen[name])
    return _make(caller, [(signal, tuple(seen))], wanted.period, wanted.why, unseen)[0]


def mute_alert(caller: Caller, alert_id: str, wanted: AlertMute) -> list[Mute]:
    """One mute for each thing that it holds, so that anything else that joins it is still delivered."""
    alert = alert_named(caller.context.store, alert_id)
    check_unchanged(alert, wanted.seen, ("headline",))
    return _make(caller, scopes_of(alert), wanted.period, wanted.why)


def _make(
    caller: Caller, scopes: Sequence[_Scope], period: timedelta, why: str, unseen: tuple[str, ...] = ()
) -> list[Mute]:
    context = caller.context
    why = reason_of(context, why)
    with deciding(context):
        now, made, new = context.now(), [], []
        recent = {_said(each): each for each in mutes_since(context.store, now) if now - each.at < RETRY}
        for signal, slices in scopes:
            row = MuteRow(
                mute_id=derive_id("mut", caller.name, signal, slices, now),
                signal=signal,
                slices=slices,
                unseen=unseen,
                by=caller.name,
                why=why,
                at=now,
                until=now + period,
            )
            made.append(recent.get(_said(row), row))
            new += [row] * (made[-1] is row)
        if new:
            caller.audit("alert.mute", [row.mute_id for row in new])
            context.pipeline.commit("drift.mute", Outcome(rows=list(new)))
    return [_shown(caller, each) for each in made]


def _said(row: MuteRow) -> tuple[object, ...]:
    return row.by, row.signal, row.slices, row.why, row.until - row.at


def end_mute(caller: Caller, mute_id: str) -> Mute:
    """One that is over already stays as it is."""
    context = caller.context
    with deciding(context):
        row = MUTES.find(context.store, mute_id)
        if row is None:
            raise NotFound("No mute has that id. `casemill drift mutes` lists them.")
        if (now := context.now()) < (row.ended_at or row.until):
            row = row.model_copy(
                update={"ended_at": now, "ended_by": caller.name, "version": row.version + 1}
            )
            caller.audit("alert.unmute", [row.mute_id])
            context.pipeline.commit("drift.unmute", Outcome(rows=[row]))
    return _shown(caller, row)
