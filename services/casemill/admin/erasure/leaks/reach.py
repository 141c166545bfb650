"""Finding words in stored text. It walks the registered tables, and a column is text unless it is named here.

The search runs in this process, by keyed hashes, so that the words are in no query.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel, create_model

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import Row, columns
from casemill.privacy.learned import Learned
from casemill.privacy.walk import free_texts

_FIXED = {
    *("snapshots", "runs", "reports", "frames"),  # ids, hashes and figures
    *("drift_series", "drift_rewinds", "drift_fast"),
    *("judges", "guidelines", "shadows", "releases"),  # configuration, known by its hash
    *("leaks", "erasures", "import_undos", "queues"),
}
_NO_TEXT = re.compile(
    r"(\w+_)?(id|key|hash|by|version|versions|tools|models|statuses)"
    r"|actor|annotator|holder|owner|worker|app|tenants?|name|server|other"  # who, and what things are called
    r"|aliases|spellings|removed|refers_to|origins|vector|fingerprint|lenders|near|corpora"  # ids and hashes
    r"|matches|chosen|candidates|revision"
    r"|codes|signals|slices?|overlaps|agents|error|unread|overridden|synthetic|limits"  # names of ours, or in settings
)
_OF_STRINGS = re.compile(r"(Array\(|Nullable\(|Map\(String, )?String\b")


@cache
def text_columns(row: type[Row]) -> tuple[str, ...]:
    table = row.table
    if table.owner == "platform" or table.name in _FIXED:
        return ()
    keys = {*re.findall(r"\w+", table.order_by), *table.erase_by}
    return tuple(
        name
        for name, type_ in columns(row).items()
        if _OF_STRINGS.match(type_) and name not in keys and not _NO_TEXT.fullmatch(name)
    )


def with_text(store: Store) -> list[type[Row]]:
    """In the order in which text flows through them."""
    return [row for row in store.tables if text_columns(row)]


def key_sql(row: type[Row]) -> str:
    """An opaque name for a row, which all its versions share."""
    return f"toString(cityHash64({row.table.order_by}))"


def texts_of(row: Row) -> list[str]:
    own = {
        name: getattr(row, name) if name in text_columns(type(row)) else None for name in columns(type(row))
    }
    return free_texts(row.model_copy(update=own))


def holds(row: Row, words: Learned) -> bool:
    return any(map(words.found_in, texts_of(row)))


class Found(NamedTuple):
    """One version of a row, and where it is."""

    key: str
    part: str
    row: Row


class _Unparsed(BaseModel):
    row_key: str
    all_text: str


def suspects(store: Store, row: type[Row], words: Learned, about: Collection[str] | None = None) -> set[str]:
    """The keys of the rows that may hold the words, without parsing any. `about` keeps to the rows of these ids."""
    types = columns(row)
    texts = (
        name if types[name].startswith("String") else f"toJSONString({name})" for name in text_columns(row)
    )
    tied = " OR ".join(f"{column} IN {{ids:Array(String)}}" for column in row.table.erase_by) or "0"
    sql = f"""
        SELECT {key_sql(row)} AS row_key, arrayStringConcat([{", ".join(texts)}], '"') AS all_text
        FROM {row.table.name} WHERE {1 if about is None else tied} SETTINGS final = 0
    """
    rows = store.stream(_Unparsed, sql, ids=list(about or ()))
    return {each.row_key for each in rows if words.found_in(each.all_text)}


@cache
def _with_place(row: type[Row]) -> type[Row]:
    return create_model(row.__name__, __base__=row, row_key=(str, ...), row_part=(str, ...))


def _read(store: Store, row: type[Row], keys: Iterable[str], *, final: bool) -> Iterator[Found]:
    sql = f"""
        SELECT *, {key_sql(row)} AS row_key, _part AS row_part FROM {row.table.name}
        WHERE row_key IN {{keys:Array(String)}} SETTINGS final = {final:d}
    """
    for some in chunks(keys):
        for placed in store.stream(_with_place(row), sql, keys=some):
            fields = dict(placed)
            yield Found(fields.pop("row_key"), fields.pop("row_part"), row.model_construct(**fields))


def standing(store: Store, row: type[Row], keys: Iterable[str]) -> list[Found]:
    return list(_read(store, row, keys, final=True))


def holding(store: Store, row: type[Row], words: Learned, keys: Iterable[str]) -> Iterator[Found]:
    """Every version of these rows that holds the words, the superseded ones too."""
    return (found for found in _read(store, row, keys, final=False) if holds(found.row, words))


def search(
    store: Store, row: type[Row], words: Learned, about: Collection[str] | None = None
) -> Iterator[Found]:
    return holding(store, row, words, suspects(store, row, words, about))
