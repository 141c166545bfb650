"""Events about erasure."""

from typing import Literal

from casemill_contracts.base import Event


class ErasureOrdered(Event):
    """An erasure was confirmed, and its tombstones are in the store."""

    type: Literal["erasure_ordered"] = "erasure_ordered"
    erasure_id: str


class UndoOrdered(Event):
    """An import is to be taken back, and the order is in the store."""

    type: Literal["undo_ordered"] = "undo_ordered"
    undo_id: str


class LeakChanged(Event):
    """Words were flagged, or a curator decided on them. The store says which."""

    type: Literal["leak_changed"] = "leak_changed"
    leak_id: str


class SamplesErased(Event):
    """These samples and cases are gone from the store. Whoever holds a copy should delete it."""

    type: Literal["samples_erased"] = "samples_erased"
    erasure_id: str
    sample_ids: tuple[str, ...] = ()
    case_ids: tuple[str, ...] = ()
