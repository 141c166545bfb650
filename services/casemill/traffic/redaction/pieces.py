"""Every model call repeats its history and tools. They are stored once in a trace, and the calls refer to them."""

import weakref
from collections.abc import Mapping, Sequence

from casemill.lib.key import Key
from casemill.lib.recent import Recent
from casemill.traffic.redaction.tables.fragments import PIECE_PREFIX, FragmentRow, Piece
from casemill_contracts.chat import Message
from casemill_contracts.raw import Fragment


class Splitter:
    """A piece that is written again gets the same id, and so stays one row."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._ids = Recent[tuple[str, int], tuple[weakref.ref[Message], str]]()
        """By a trace and a message's identity: the redactor gives a repeated message as the same object."""
        self._stored = Recent[str, bool]()
        """The pieces of live traces that this process has lately stored. An import's can be taken back."""

    def note_stored(self, rows: Sequence[FragmentRow]) -> None:
        for row in rows:
            if row.piece and row.origin == "live":
                self._stored.put(row.fragment_id, True)

    def rows(self, row: FragmentRow, in_batch: set[str]) -> list[FragmentRow]:
        """The pieces that are new, whose ids join `in_batch`, and then the row without their text."""
        fragment = row.fragment
        # A call without a parent is nearly always the whole trace.
        if fragment is None or fragment.kind != "model_call" or not fragment.parent_span_id:
            return [row]
        text, rows = fragment.conversation, list[FragmentRow]()
        ids = [self._id_of_message(row.trace_key, message) for message in text.messages]
        if text.tools:
            ids.append(self._id(row.trace_key, Piece.model_construct(tools=text.tools)))
        for id_, message in zip(ids, (*text.messages, None), strict=False):
            if id_ not in in_batch and not (row.origin == "live" and self._stored.get(id_)):
                in_batch.add(id_)
                piece = Piece(message=message) if message else Piece.model_construct(tools=text.tools)
                own = {"trace_key": row.trace_key, "origin": row.origin, "arrived_at": row.arrived_at}
                rows.append(FragmentRow(**own, fragment_id=id_, fragment=None, findings={}, piece=piece))
        bare = fragment.model_copy(
            update={"conversation": text.model_copy(update={"messages": (), "tools": ()})}
        )
        return [*rows, row.model_copy(update={"fragment": bare, "refers_to": tuple(ids)})]

    def _id_of_message(self, trace_key: str, message: Message) -> str:
        known = self._ids.get(place := (trace_key, id(message)))
        if known is None or known[0]() is not message:
            self._ids.put(place, known := (weakref.ref(message), self._id(trace_key, Piece(message=message))))
        return known[1]

    def _id(self, trace_key: str, piece: Piece) -> str:
        return PIECE_PREFIX + self._key.digest("piece", trace_key + piece.model_dump_json())[:16]


def joined(bare: Fragment, ids: Sequence[str], pieces: Mapping[str, Piece]) -> Fragment | None:
    """None once any of its pieces has expired."""
    if not ids:
        return bare
    if not all(map(pieces.__contains__, ids)):
        return None
    messages = tuple(message for id_ in ids if (message := pieces[id_].message))
    text = bare.conversation.model_copy(update={"messages": messages, "tools": pieces[ids[-1]].tools})
    return bare.model_copy(update={"conversation": text})
