"""What a row leaves open and other rows of its file settle. The file is read again only when one asks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from typing import Any

from casemill.lib.files.rows import BrokenRow, FileRow
from casemill.lib.files.span_columns import value_at
from casemill.lib.files.values import decimal_mark

_ROWS = 100_000
_PIPE_CHARS = 2**20


class LookAhead:
    def __init__(self, rows: Callable[[], Iterable[Mapping[str, Any]]] = tuple) -> None:
        self._rows = rows
        self._marks: dict[str, str] = {}

    @cached_property
    def _unseen(self) -> Iterator[Mapping[str, Any]]:
        return islice(self._rows(), _ROWS)

    def decimal_mark(self, column: str, of_figures: Iterable[str]) -> str | None:
        """That of the column's first clear number, or else the one that the other columns of figures share."""
        columns = {column, *of_figures}
        while column not in self._marks and (row := next(self._unseen, None)) is not None:
            for name in columns:
                if name not in self._marks and (mark := decimal_mark(row.get(name))):
                    self._marks[name] = mark
        others = set(self._marks.values())
        return self._marks.get(column) or (others.pop() if len(others) == 1 else None)

    @cached_property
    def batch_time(self) -> Any:
        """The first time in a batch's output. Only this file counts, so that a line always reads the same."""
        results = (row for row in islice(self._rows(), _ROWS) if "response" in row)
        places = [("response", "body", name) for name in ("created", "created_at")]
        return next((time for row in results for place in places if (time := value_at(row, place))), None)


def in_pipe(rows: Iterator[FileRow | BrokenRow]) -> tuple[LookAhead, Iterator[FileRow | BrokenRow]]:
    """A pipe can be read only once, so its first rows are held. The second result still gives every row."""
    head, size = [], 0
    while size < _PIPE_CHARS and (row := next(rows, None)) is not None:
        head.append(row)
        size += len(str(row))
    return LookAhead(lambda: (row.fields for row in head if isinstance(row, FileRow))), chain(head, rows)
