"""Releases: configurations on their way to production, and an append-only log of their moves."""

from collections import defaultdict
from datetime import datetime
from typing import Literal

from casemill.platform.db.store import Store
from casemill.platform.db.table import Dimension, Row, Table

State = Literal["candidate", "staged", "canary", "production", "retired"]


class ReleaseRow(Row):
    """A configuration, and how its requests are recognised in live traffic. An empty field matches any."""

    table = Table("releases", owner="rollout", order_by="name", retention=(), erase_by=())
    name: str
    configuration: str
    """A hash of what its first report tested. Every later one must have tested the same."""
    app: Dimension = ""
    model: Dimension = ""
    prompt_version: Dimension = ""


class Move(Row):
    """A release entered a state. The highest `number` stands."""

    table = Table("release_moves", owner="rollout", order_by="name, number", retention=(), erase_by=())
    name: str
    number: int
    state: State
    kind: Literal["move", "override", "rollback", "replaced"] = "move"
    report_hash: str
    by: str
    reason: str
    overridden: tuple[str, ...] = ()
    """The objections that an override set aside."""
    override_until: datetime | None = None
    other: str = ""
    """The release that left or entered production in the same step."""
    at: datetime


class Release(ReleaseRow):
    moves: tuple[Move, ...]

    @property
    def last(self) -> Move:
        return self.moves[-1]

    def state_at(self, moment: datetime) -> State | None:
        return next((move.state for move in reversed(self.moves) if move.at <= moment), None)

    def override_expired(self, now: datetime) -> bool:
        return self.last.override_until is not None and self.last.override_until <= now


def all_releases(store: Store) -> dict[str, Release]:
    """By name, the one that moved last first. A release exists once it has a move."""
    moves = defaultdict(list)
    for move in store.where(Move, "1 ORDER BY name, number"):
        moves[move.name].append(move)
    found = [
        Release(**dict(row), moves=tuple(moves[row.name]))
        for row in store.where(ReleaseRow)
        if moves[row.name]
    ]
    return {each.name: each for each in sorted(found, key=lambda each: each.last.at, reverse=True)}
