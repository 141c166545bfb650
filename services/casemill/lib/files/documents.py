"""The rows inside a JSON document: a list of them, or an API's page with such a list."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

_LISTS = {"data", "runs", "spans", "traces", "observations", "items", "rows", "records", "logs", "feedback"}
_PAGING = {
    *("meta", "pagination", "cursor", "cursors", "next", "next_cursor", "nextCursor", "has_more", "errors"),
    *(
        "object",
        "first_id",
        "last_id",
        "count",
        "total",
        "page",
        "page_size",
        "total_pages",
        "limit",
        "offset",
    ),
    *("parsed_query", "search_query", "total_is_capped", "schema"),
}
_OTLP_LISTS = {"resourceSpans", "resourceLogs", "batches"}
_OPENING_CHARS = 65_536


def rows_in(document: Any) -> list[Any]:
    """A document that is neither a list of rows nor a page is one row."""
    rows = document
    if isinstance(document, dict) and _is_by_column(document):
        labels = next(iter(document.values()))
        return [{name: cells[label] for name, cells in document.items()} for label in labels]
    if isinstance(document, dict) and (framed := _by_row(document)):
        return framed
    if isinstance(document, dict) and not _LISTS.isdisjoint(document):
        name, *others = document.keys() - _PAGING
        rows = document if others else document[name]
        if rows == []:
            return []
    return rows if isinstance(rows, list) and rows and isinstance(rows[0], dict) else [document]


def _by_row(document: dict[str, Any]) -> list[Any]:
    """The rows of a data frame's `to_json()` with the orient `split` or `index`."""
    match document:
        case {"columns": list(names), "data": list(rows), **rest} if rest.keys() <= {"index"}:
            return [
                dict(zip(map(str, names), row, strict=True))
                if isinstance(row, list) and len(row) == len(names)
                else None
                for row in rows
            ]
    is_indexed = all(label.isdecimal() and isinstance(row, dict) for label, row in document.items())
    return list(document.values()) if is_indexed else []


def _is_by_column(document: dict[str, Any]) -> bool:
    """As a data frame's `to_json()` writes it by default: each column has its cells by the rows' labels."""
    labels = next(iter(document.values()), None)
    if len(document) < 2 or not isinstance(labels, dict) or not labels:
        return False
    is_frame = "context.trace_id" in document or all(label.isdecimal() for label in labels)
    return is_frame and all(
        isinstance(cells, dict) and cells.keys() == labels.keys() for cells in document.values()
    )


def streamed_rows(pieces: Iterator[str], max_chars: int) -> Iterator[Any]:
    """Those of a document too large to parse at once. Raises a ValueError that does not quote it."""
    import ijson

    opening = ""
    while len(opening) < _OPENING_CHARS and (piece := next(pieces, None)) is not None:
        opening += piece
    too_long = ValueError(f"longer than {max_chars >> 20} MiB, and not a list of shorter rows")
    if (name := _list_in(opening[:_OPENING_CHARS])) is None:
        raise too_long
    rows, held = ijson.sendable_list(), 0
    parser = ijson.items_coro(rows, f"{name}.item".lstrip("."), use_float=True, multiple_values=True)
    try:
        for piece in _short(chain([opening], pieces)):
            parser.send(piece.encode())
            if (held := 0 if rows else held + len(piece)) > max_chars:
                raise too_long
            yield from ({name: [row]} if name in _OTLP_LISTS else row for row in rows)
            rows.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError):
        yield from ({name: [row]} if name in _OTLP_LISTS else row for row in rows)
        raise ValueError(
            "not valid JSON in UTF-8 from here on, so no later row of its list is read"
        ) from None
    finally:
        with suppress(ijson.JSONError):  # its message quotes the text, and would be printed on collection
            parser.close()


def _short(pieces: Iterable[str]) -> Iterator[str]:
    for piece in pieces:
        yield from (piece[at : at + _OPENING_CHARS] for at in range(0, len(piece), _OPENING_CHARS))


def _list_in(opening: str) -> str | None:
    """The key of the document's list, which is empty if the document is itself one."""
    import ijson

    with suppress(ijson.JSONError):
        for place, event, value in ijson.parse(opening.encode(errors="replace")):
            if event == "start_array" and (not place or place in _LISTS | _OTLP_LISTS):
                return str(place)
            if event == "map_key" and not place and value not in _LISTS | _OTLP_LISTS | _PAGING:
                break
    return None
