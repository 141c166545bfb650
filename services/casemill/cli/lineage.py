"""`casemill lineage`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_table, tell

if TYPE_CHECKING:
    from casemill_contracts.api.lineage import LineageEntry


commands = typer.Typer()

_WHOLE_UP_TO, _OF_EACH_KIND = 100, 3


@commands.command()
def lineage(
    id: Annotated[
        str,
        typer.Argument(
            help="The id of a request, trace, sample, label, case, snapshot, run, report or alert, or CORPUS@VERSION."
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Show where something came from, and what was made from it."""
    with connect() as client:
        story = client.lineage.of(id)
        if as_json:
            print_json(story)
            return
        rows = list(story)
    # A run is linked to its snapshot once for each case.
    rows = list({(row.step, row.made_id, row.source_id, row.note): row for row in rows}.values())
    shown = _abridged(rows) if len(rows) > _WHOLE_UP_TO else rows
    print_table(map(_cells, shown), most=len(shown))
    if len(shown) < len(rows):
        tell(f"Of {len(rows):,} rows, the first {_OF_EACH_KIND} of each kind are shown; --json prints all.")


def _cells(row: "LineageEntry") -> dict[str, object]:
    def thing(kind: str, id_: str) -> str:
        return f"{kind} {(kind == 'request' and row.request_id) or id_}"

    made, source = thing(row.made_kind, row.made_id), thing(row.source_kind, row.source_id)
    return {"at": row.at, "step": row.step, "made": made, "from": source, "note": row.note}


def _abridged(rows: list["LineageEntry"]) -> list["LineageEntry"]:
    """A long story keeps its end, and each kind of outcome."""
    numbers: defaultdict[tuple[str, str, str], Iterator[int]] = defaultdict(count)
    return [row for row in rows if next(numbers[row.step, row.made_kind, row.note]) < _OF_EACH_KIND]
