"""Copies outside our tables, which a receipt must own up to."""

from collections import Counter
from collections.abc import Iterator

from casemill.admin.erasure.footprint import Footprint
from casemill.platform.db.mutations import detached_parts
from casemill.platform.db.store import Store
from casemill.platform.stage import Context
from casemill.platform.tables.access import AuditRow
from casemill.review.curation.public import ready_corpora
from casemill.review.labeling.public import RemoteTask, copies_of


def in_label_studio(store: Store, found: Footprint) -> set[RemoteTask]:
    return copies_of(store, found.sample_ids - {""}, found.case_ids - {""})


def left_in_label_studio(store: Store, erased: Footprint) -> Iterator[str]:
    left = Counter(copy.server for copy in in_label_studio(store, erased) if copy.deleted_at is None)
    for server, count in left.items():
        yield (
            f"Tasks that Label Studio at {server} has not deleted yet: {count:,}. While "
            "labeling.label_studio_url names it, a server tries each minute, as does `casemill labels sync`. "
            "Erase again to check."
        )


def out_of_reach(context: Context, *footprints: Footprint) -> Iterator[str]:
    store = context.store
    yield from _exports(store, {id_ for found in footprints for id_ in found.sample_ids | found.case_ids})
    yield "Files that were exported, saved or backed up earlier, and whatever engines and judges logged."
    if names := sorted({version.name for version in ready_corpora(store)}):
        yield (
            f"The same text in a corpus ({', '.join(names)}), if its row had no sample_id or case_id. "
            "`casemill corpus withdraw` deletes a corpus."
        )
    if context.settings.kafka.brokers:
        yield "Unredacted records on the raw and Collector topics, until they expire (by default in 24 hours)."
    if parts := detached_parts(store):
        yield f"{parts} parts that ClickHouse has detached; see system.detached_parts, and drop them."


def _exports(store: Store, ids: set[str]) -> Iterator[str]:
    """Who holds a file, by the audit log."""
    rows = sorted(store.among(AuditRow, "subject", ids - {""}), key=lambda row: row.at)
    latest = {(row.actor, row.action): row.at for row in rows if ".export" in row.action}
    for (actor, action), at in latest.items():
        yield f"What {actor} exported ({action}), last on {at:%Y-%m-%d at %H:%M} UTC."
