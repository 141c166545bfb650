"""A file of labels on its way to the import, whether the command read it or the server did."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from casemill.lib.errors import BadInput
from casemill.lib.files.rows import BrokenRow, FileRow, Wanted
from casemill.lib.files.tables import spellings
from casemill_contracts.api.label_files import (
    PRIVACY,
    ImportedFile,
    ImportedLabel,
    ImportedLabels,
    ImportedRow,
    OutOfOrder,
)

LABEL_TABLE = Wanted(
    columns=("sample_id", "label"),
    # The bulk of an export need not travel back, nor be in the right encoding.
    ignored=("conversation", "messages", "side_exchanges", "setups", "tools", "retrievals", "exported_by"),
)

_BATCH_ROWS = 500


class LabelFile:
    def __init__(self, name: str, rows: Iterable[FileRow | BrokenRow]) -> None:
        self._all = list(rows)
        self._rows = {index: row.fields for index, row in enumerate(self._all) if isinstance(row, FileRow)}
        if not self._all:
            raise BadInput(f"{name} has no rows. It needs the columns sample_id, label and annotator.")
        headings = {name for fields in self._rows.values() for name in spellings(tuple(fields))}
        if self._rows and (missing := [each for each in LABEL_TABLE.columns if each not in headings]):
            raise BadInput(
                f"{name} has no column {' or '.join(missing)}. It needs sample_id, label and annotator."
            )

    def send(self, to: Callable[[list[dict[str, Any]]], ImportedLabels]) -> ImportedFile:
        results: dict[int, ImportedLabel] = {}
        frames: dict[str, OutOfOrder] = {}
        for batch in self._batches():
            reply = to([self._rows[index] for index in batch])
            results.update(zip(batch, reply.rows, strict=True))
            frames |= reply.frames
        rows = []
        for index, row in enumerate(self._all):
            result = (
                results[index]
                if isinstance(row, FileRow)
                else ImportedLabel(status="refused", reason=row.reason)
            )
            rows.append(ImportedRow(**dict(result), row=row.row or row.line, line=row.line))
        return ImportedFile(rows=rows, frames=frames)

    def _batches(self) -> Iterator[list[int]]:
        """One sample's rows travel together, so that none is accepted before its other labels are heard.

        Flags go first, since one withdraws the other samples of its session too.
        """
        by_sample = defaultdict(list)
        for index in sorted(self._rows, key=lambda index: PRIVACY not in self._cell(index, "label")):
            by_sample[self._cell(index, "sample_id")].append(index)
        batch: list[int] = []
        for group in by_sample.values():
            for start in range(0, len(group), _BATCH_ROWS):
                batch += group[start : start + _BATCH_ROWS]
                if len(batch) >= _BATCH_ROWS:
                    yield batch
                    batch = []
        if batch:
            yield batch

    def _cell(self, index: int, column: str) -> str:
        fields = self._rows[index]
        cell = fields.get(spellings(tuple(fields)).get(column, column), "")
        return unicodedata.normalize("NFKC", str(cell)).strip().lower()
