"""A listing of requests as Arrow tables, without a Python object for each row."""

import io
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from types import UnionType
from typing import Any, get_args, get_origin

import pyarrow as pa
from pyarrow import json as arrow_json

from casemill.lib.files.arrow import arrow_schema
from casemill_contracts.api.assembly import ListedRequest

_TABLE_BYTES = 8 * 2**20
_ALWAYS = {"feedback": {"rating"}}
_KINDS = {name: field.annotation for name, field in ListedRequest.model_fields.items()}

FLAT = arrow_schema(
    {name: get_args(kind) if isinstance(kind, UnionType) else [kind] for name, kind in _KINDS.items()}
)
"""Times, lists and mappings are text in it."""


def flat_tables(blocks: Iterable[bytes]) -> Iterator[Any]:
    options = arrow_json.ParseOptions(FLAT, unexpected_field_behavior="ignore")
    for lines in _whole_lines(blocks):
        yield arrow_json.read_json(io.BytesIO(lines), arrow_json.ReadOptions(block_size=len(lines)), options)


def typed_table(blocks: Iterable[bytes]) -> Any:
    """With real times and lists, and a column such as `feedback.rating` for each key of a mapping."""
    flat = pa.concat_tables([FLAT.empty_table(), *flat_tables(blocks)])
    return pa.table(
        {name: _typed(flat[name], kind, _ALWAYS.get(name, set())) for name, kind in _KINDS.items()}
    ).flatten()


def _typed(column: Any, kind: Any, always: set[str]) -> Any:
    if kind is datetime:
        return column.cast(pa.timestamp("us", "UTC"))
    if get_origin(kind) not in (tuple, dict):
        return column
    # Most rows repeat a few values, so each is parsed once.
    encoded = column.combine_chunks().dictionary_encode()
    values = [json.loads(each) for each in encoded.dictionary.to_pylist()]
    if get_origin(kind) is tuple:
        type_ = pa.list_(pa.string())
    else:
        keys = sorted(always.union(*values))
        type_ = pa.struct(arrow_schema(dict.fromkeys(keys, get_args(kind)[1:])))
    return pa.array(values, type_).take(encoded.indices)


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytearray]:
    waiting = bytearray()
    for block in blocks:
        waiting += block
        if len(waiting) >= _TABLE_BYTES and (end := waiting.rfind(b"\n") + 1):
            yield waiting[:end]
            del waiting[:end]
    if waiting:
        yield waiting
