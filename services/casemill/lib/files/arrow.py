"""Python's types as Arrow's."""

from collections.abc import Collection, Mapping
from typing import Any


def arrow_schema(columns: Mapping[str, Collection[object]]) -> Any:
    """Takes each column with the types of its values."""
    import pyarrow as pa

    types = {float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
    return pa.schema(
        (name, next((types[kind] for kind in types if kind in found), pa.string()))
        for name, found in columns.items()
    )
