"""Finding a row by its id or hash, or by the beginning of either, as lists and messages print them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from casemill.lib.errors import BadInput
from casemill.platform.db.store import Store
from casemill.platform.db.table import Row

R = TypeVar("R", bound=Row)

_MOST_CHOICES = 10


@dataclass(frozen=True)
class Hashed(Generic[R]):
    """A table whose ids are `prefix` and hexadecimal digits."""

    row: type[R]
    prefix: str
    id_column: str
    hash_column: str | None = None
    """Another hash by which it is known."""

    def ids(self, store: Store, typed: str, fewest: int = 4) -> list[str]:
        """Those that `typed` may mean. Without the prefix it needs the `fewest` digits."""
        pattern = rf"(?:{self.prefix}([0-9a-f]{{4,64}})|([0-9a-f]{{{fewest},64}}))(?:…|\.\.\.)?"
        if not (found := re.fullmatch(pattern, typed.strip().lower())):
            return []
        digits = found[1] or found[2]
        sql = f"""
            SELECT DISTINCT {self.id_column} AS id FROM {self.row.table.name}
            WHERE startsWith({self.id_column}, {{id:String}})
                OR startsWith({self.hash_column or "''"}, {{digits:String}})
            ORDER BY id LIMIT {_MOST_CHOICES + 1}
        """
        return [row["id"] for row in store.query(sql, id=self.prefix + digits, digits=digits)]

    def full_id(self, store: Store, typed: str) -> str:
        """What was typed, if it is short for nothing."""
        return only_choice(self.ids(store, typed)) or typed

    def find(self, store: Store, typed: str) -> R | None:
        exact = f"{self.id_column} = {{id:String}}"
        if row := store.first(self.row, exact, id=typed):
            return row
        return store.first(self.row, exact, id=self.full_id(store, typed))


def only_choice(ids: Collection[str]) -> str | None:
    if len(ids) > 1:
        listed = ", ".join(sorted(ids)[:_MOST_CHOICES]) + " and others" * (len(ids) > _MOST_CHOICES)
        raise BadInput(f"That hash is ambiguous. Give one of these: {listed}.")
    return next(iter(ids), None)
