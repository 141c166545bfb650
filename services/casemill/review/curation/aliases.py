"""Aliases: an append-only log, written under the editor's lock."""

import re
from collections.abc import Sequence

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.web.auth import Caller
from casemill.review.curation.tables import snapshots
from casemill.review.curation.tables.snapshots import AliasMoveRow

_RESERVED = ("samples", "traffic", "yesterday")


def check_name(alias: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", alias):
        raise BadInput("An alias is up to 100 letters, digits, dots, dashes and underscores.")
    if alias in _RESERVED or alias.startswith("snap_"):
        raise BadInput(f"An alias cannot start with snap_ or be one of: {', '.join(_RESERVED)}.")


def target(caller: Caller, alias: str) -> str | None:
    history = snapshots.alias_history(caller.context.store, alias)
    return history[-1].snapshot_id if history else None


def point(caller: Caller, alias: str, snapshot_id: str, *, rollback: bool = False) -> AliasMoveRow:
    check_name(alias)
    store = caller.context.store
    history = snapshots.alias_history(store, alias)
    if history and history[-1].snapshot_id == snapshot_id:
        return history[-1]
    if snapshots.trust_in(store, snapshot_id).retired:
        raise Conflict(
            f"{snapshot_id} is retired. Point the alias at another with `casemill snapshot alias`."
        )
    caller.audit("alias.rollback" if rollback else "alias.move", [f"{alias} ({snapshot_id})"])
    move = AliasMoveRow(
        alias=alias,
        number=len(history) + 1,
        snapshot_id=snapshot_id,
        rollback=rollback,
        by=caller.name,
        at=caller.context.now(),
    )
    store.insert([move])
    return move


def roll_back(caller: Caller, alias: str) -> AliasMoveRow:
    history = snapshots.alias_history(caller.context.store, alias)
    if not history:
        raise NotFound("There is no such alias. `casemill snapshot list` shows them.")
    standing = _not_undone(history)
    if len(standing) < 2:
        raise Conflict(f"{alias} has no earlier snapshot to go back to.")
    return point(caller, alias, standing[-2], rollback=True)


def _not_undone(history: Sequence[AliasMoveRow]) -> list[str]:
    """So that a second rollback goes further back, and does not undo the first."""
    stack: list[str] = []
    for move in history:
        stack = stack[:-1] if move.rollback else [*stack, move.snapshot_id]
    return stack
