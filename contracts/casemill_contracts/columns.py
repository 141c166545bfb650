"""How a field that a table shares with a reply says which column holds it."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Column:
    """Overrides the ClickHouse type of a field, as in `Annotated[int, Column("UInt8")]`."""

    type: str


Dimension = Annotated[str, Column("LowCardinality(String)")]
