"""Which moves a release may make, and the log entries that record them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, get_args

from casemill.lib.errors import Conflict
from casemill.release.rollout.tables import MoveRow, Release
from casemill_contracts.api.rollout import ReleaseState

STATES: tuple[ReleaseState, ...] = get_args(ReleaseState)


@dataclass(frozen=True)
class Decision:
    by: str
    reason: str
    report_hash: str
    at: datetime


def _entry(release: Release, state: ReleaseState, decision: Decision, **fields: Any) -> MoveRow:
    return MoveRow(name=release.name, number=release.last.number + 1, state=state, **vars(decision) | fields)


def in_production(releases: Mapping[str, Release], app: str, at: datetime) -> Release | None:
    return next(
        (each for each in releases.values() if each.app == app and each.state_at(at) == "production"), None
    )


def now_in_production(releases: Mapping[str, Release], app: str) -> Release | None:
    """By the order of the log, since a clock can step back."""
    return next((e for e in releases.values() if e.app == app and e.last.state == "production"), None)


def repeats(
    release: Release,
    state: ReleaseState,
    decision: Decision,
    objections: Sequence[str],
    override: timedelta | None,
) -> bool:
    """Whether this is a retry of the last move, and nothing new speaks against it."""
    last = release.last
    same = (last.state, last.by, last.reason, last.report_hash) == (
        state,
        decision.by,
        decision.reason,
        decision.report_hash,
    )
    if not same or state in ("candidate", "retired"):
        return same
    if last.override_until is None:
        return not objections
    as_long = last.override_until - last.at == override
    return as_long and set(objections) <= set(last.overridden) and not release.override_expired(decision.at)


def move(
    releases: Mapping[str, Release],
    release: Release,
    state: ReleaseState,
    decision: Decision,
    objections: Sequence[str],
    override: timedelta | None,
) -> list[MoveRow]:
    """`objections` are those to the cited report. Staying in a state renews or ends an override."""
    current = release.last.state
    steps = STATES.index(state) - STATES.index(current)
    if current == "retired":
        raise Conflict(f"{release.name} is retired. Add the configuration again under a new name.")
    if steps < 0:
        raise Conflict(
            f"{release.name} is past {state}. To go back, use `casemill release rollback`.",
            console=f"{release.name} is past {state}. To go back, record a rollback.",
        )
    if state in ("candidate", "retired"):
        return [_entry(release, state, decision)]
    if steps > 1:
        objections = [*objections, f"it would skip {STATES[STATES.index(current) + 1]}"]
    if objections and override is None:
        raise Conflict(
            f"{release.name} cannot move to {state}: {'; '.join(objections)}. "
            "Fix that, cite a newer PASS with `--report`, or override it for a time, as in `--override 3d`."
        )
    fields: dict[str, Any] = {}
    if objections and override:
        fields = {"kind": "override", "overridden": objections, "override_until": decision.at + override}
    old = now_in_production(releases, release.app) if state == "production" and steps else None
    if old is None:
        return [_entry(release, state, decision, **fields)]
    return [
        _entry(release, state, decision, other=old.name, **fields),
        _entry(old, "retired", decision, kind="replaced", other=release.name),
    ]


def rollback(releases: Mapping[str, Release], release: Release, decision: Decision) -> list[MoveRow]:
    """Retires it and, if it was in production, restores what it replaced. No report can forbid this."""
    if release.last.state in ("candidate", "retired"):
        raise Conflict(f"{release.name} is not deployed: its state is {release.last.state}.")
    entered = next((each for each in release.moves if each.state == "production"), None)
    old = releases.get(entered.other) if entered else None
    if old is None:
        return [_entry(release, "retired", decision, kind="rollback")]
    # It comes back on the evidence that it last stood on, with any override of that time.
    stood = old.moves[-2].model_dump(include={"report_hash", "overridden", "override_until"})
    return [
        _entry(release, "retired", decision, kind="rollback", other=old.name),
        _entry(old, "production", decision, kind="rollback", other=release.name, **stood),
    ]
