"""Taking confirmed words off the disk.

A row is written again with placeholders, and then its older versions are deleted. A mutation's condition stays on
the disk, so it names them by their part and a hash of their ids, and nothing in it follows from their text.
"""

from collections.abc import Collection

from casemill.admin.erasure.leaks.holds import Reached
from casemill.admin.erasure.leaks.reach import (
    holding,
    holds,
    key_sql,
    standing,
    suspects,
    text_columns,
    with_text,
)
from casemill.lib.ids import content_hash
from casemill.platform.db.mutations import delete_keys, wait_for_old_parts
from casemill.platform.db.store import Store
from casemill.platform.db.table import Row
from casemill.platform.stage import Context
from casemill.privacy.learned import Learned
from casemill.privacy.walk import rewritten
from casemill.review.curation.public import CaseRow, forget_terms, keep_text_of_live, rehashed
from casemill.traffic.redaction.public import SampleRow
from casemill_contracts.base import Mark

_AT_ONCE = 200


def sweep(context: Context, words: Learned, reached: Reached) -> bool:
    """One pass over all stored text. Returns whether it found any of the words."""
    store, changed = context.store, set()
    for row in with_text(store):
        keys = suspects(store, row, words)
        # A merge can move an old version to another part before it is deleted.
        while True:
            versions, groups = dict[str, str](), set[str]()
            for found in holding(store, row, words, keys):
                reached.add(found)
                versions[f"{found.part}/{found.key}"] = found.key
                groups.add("/".join(getattr(found.row, column) for column in row.table.hashed_with))
            if not (keys := set(versions.values())):
                break
            if row.table.hashed_with:
                changed |= _delete_groups(store, row.table.hashed_with, groups)
            else:
                keys -= _write_again(context, row, words, keys)
                delete_keys(store, row.table.name, f"concat(_part, '/', {key_sql(row)})", versions)
                changed.add(row.table.name)
    if CaseRow.table.name in changed:
        keep_text_of_live(store)  # a snapshot may have been made while its case was being written
    if "corpus_passages" in changed:
        forget_terms(store)  # a short hash of one word would give it away
    # Of all tables, since a crash may have come between an earlier deletion and this wait.
    wait_for_old_parts(store, [row.table.name for row in with_text(store)])
    return bool(changed)


def _write_again(context: Context, row: type[Row], words: Learned, keys: Collection[str]) -> set[str]:
    """Of two rows with one version the later stands, so these take the old ones' places.

    Returns the keys of those that still seem to hold the words, as the letters of base64 can by chance.
    """
    redactor, store = context.redactor, context.store

    def rewrite(text: str, mark: Mark | None) -> str:
        return text if mark else redactor.without(words, text)

    def cleaned(old: Row) -> Row:
        new = rewritten(old, rewrite)
        changed = old.model_copy(update={name: getattr(new, name) for name in text_columns(row)})
        # Checked now, since a row that cannot be read back would fail every page that shows it.
        return row.model_validate_json(_with_its_hash(changed).model_dump_json())

    ordered, left = sorted(keys), set()
    for start in range(0, len(ordered), _AT_ONCE):
        rows = {key: cleaned(old) for key, _, old in standing(store, row, ordered[start : start + _AT_ONCE])}
        store.insert(rows.values())
        left |= {key for key, new in rows.items() if holds(new, words)}
    return left


def _with_its_hash(row: Row) -> Row:
    """A snapshot then misses the case as it would an erased one, and the next snapshot takes it in again."""
    if isinstance(row, SampleRow):
        return row.model_copy(update={"content_hash": content_hash(row.conversation)})
    return rehashed(row) if isinstance(row, CaseRow) else row


def _delete_groups(store: Store, by: tuple[str, ...], groups: Collection[str]) -> set[str]:
    """Evidence is never changed. As in an erasure, it goes with all that was hashed with it."""
    names = [row.table.name for row in store.tables if row.table.hashed_with == by]
    for name in names:
        delete_keys(store, name, f"concatWithSeparator('/', {', '.join(by)})", groups)
    return set(names)
