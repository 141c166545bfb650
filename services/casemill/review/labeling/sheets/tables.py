"""What became of each upload on the console's page. It holds row numbers, and no cell or id of the file."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import Self

from casemill.platform.db.table import Retention, Row, Table
from casemill_contracts.api.label_files import ImportedFile, ImportedRow, OutOfOrder

UPLOAD_DAYS = 30


class UploadRow(Row):
    table = Table(
        "label_uploads",
        owner="labeling",
        order_by="upload_id",
        retention=(Retention(UPLOAD_DAYS, "at"),),
        erase_by=(),
    )
    upload_id: str
    by: str
    at: datetime
    statuses: dict[str, int]
    """How many rows had each status."""
    gaps: int
    ahead: int
    """The samples passed over and the labels too far ahead, in the frames of its labels, after the upload."""
    row_statuses: tuple[ImportedRow, ...] = ()
    """Those of the rows that were not left empty. A reason never quotes its row."""

    @classmethod
    def of(cls, result: ImportedFile, upload_id: str, by: str, at: datetime) -> Self:
        return cls(
            **dict(OutOfOrder.total(result.frames.values())),
            upload_id=upload_id,
            by=by,
            at=at,
            statuses=Counter[str](row.status for row in result.rows),
            row_statuses=[row for row in result.rows if row.status != "empty"],
        )


def ranges(rows: Iterable[ImportedRow]) -> str:
    """Such as `2–40, 42`."""
    runs = groupby(enumerate(each.row for each in rows), lambda pair: pair[1] - pair[0])
    numbers = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in numbers)
