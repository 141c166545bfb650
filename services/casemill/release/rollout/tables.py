"""Releases: configurations on their way to production, and an append-only log of their moves."""

from collections import defaultdict
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill_contracts.api.rollout import ReleaseFacts, ReleaseMove, ReleaseState


class ReleaseRow(Row, ReleaseFacts):
    """A configuration, and how its requests are recognised in live traffic. An empty field matches any."""

    table = Table("releases", owner="rollout", order_by="name", retention=(), erase_by=())


class MoveRow(Row, ReleaseMove):
    """A release entered a state. The highest `number` stands."""

    table = Table("release_moves", owner="rollout", order_by="name, number", retention=(), erase_by=())


class Release(ReleaseRow):
    moves: tuple[MoveRow, ...]

    @property
    def last(self) -> MoveRow:
        return self.moves[-1]

    @property
    def canary_moves(self) -> list[MoveRow]:
        return [move for move in self.moves if move.state == "canary"]

    def state_at(self, moment: datetime) -> ReleaseState | None:
        return next((move.state for move in reversed(self.moves) if move.at <= moment), None)

    def override_expired(self, now: datetime) -> bool:
        return self.last.override_until is not None and self.last.override_until <= now


def all_releases(store: Store) -> dict[str, Release]:
    """By name, the one that moved last first. A release exists once it has a move."""
    moves = defaultdict(list)
    for move in store.where(MoveRow, "1 ORDER BY name, number"):
        moves[move.name].append(move)
    found = [
        Release(**dict(row), moves=tuple(moves[row.name]))
        for row in store.where(ReleaseRow)
        if moves[row.name]
    ]
    return {each.name: each for each in sorted(found, key=lambda each: each.last.at, reverse=True)}
