"""What an erasure leaves behind so that ingest can recognise its requests. Each is a hash of hashes."""

from datetime import datetime

from casemill.platform.db.tombstones import mark


def text_mark(owner: str, text_key: str = "") -> str:
    """The erased trace key, user or session had this text. Without one: its text is known."""
    return mark("text", owner, text_key)


def user_mark(trace_key: str, user: str = "") -> str:
    """The erased request was this user's. Without one: it named a user."""
    return mark("user", trace_key, user)


def row_mark(row_digest: str) -> str:
    """An erased record without an id of its own had these fields."""
    return mark("row", row_digest)


def feedback_mark(target_key: str, type_: str, value: float | None, given_at: datetime | None) -> str:
    return mark(
        "feedback",
        target_key,
        type_,
        None if value is None else float(value),
        given_at and given_at.timestamp(),
    )
