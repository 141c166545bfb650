"""From the rows that hold flagged words to the requests and written cases that are withheld."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from casemill.admin.erasure.leaks.reach import Found, search, with_text
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import Row
from casemill.platform.stage import Context
from casemill.privacy.learned import Learned
from casemill.traffic.assembly.public import feedback_on
from casemill.traffic.redaction.public import Hold, LeakRow, SampleRow
from casemill_contracts.base import Event
from casemill_contracts.events.samples import SampleRefreshed

_TIES = ("trace_key", "sample_id", "feedback_id", "case_id")
_QUICK_BYTES = 32 * 2**20


class Reached:
    """The ids of the rows that a search has met. It keeps none of their text."""

    def __init__(self) -> None:
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._samples: set[str] = set()

    def add(self, found: Found) -> None:
        self._keys[found.row.table.name].add(found.key)
        ties = {column: id_ for column in _TIES if (id_ := getattr(found.row, column, ""))}
        if "sample_id" in ties:
            ties.pop("case_id", None)  # its cases are withheld with it
        for column, id_ in ties.items():
            self._ids[column].add(id_)
        if isinstance(found.row, SampleRow):
            self._samples.add(found.row.sample_id)

    @property
    def rows(self) -> dict[str, int]:
        return {table: len(keys) for table, keys in self._keys.items()}

    def holds(self, store: Store, leak: LeakRow) -> list[Hold]:
        given = (
            f"SELECT trace_key FROM ({feedback_on('1', 'feedback_id IN {keys:Array(String)}', many=True)})"
        )
        commented = (
            row for keys in chunks(self._ids["feedback_id"]) for row in store.query(given, keys=keys)
        )
        wanted = {
            "trace_key": self._ids["trace_key"] | {row["trace_key"] for row in commented},
            "sample_id": self._ids["sample_id"],
        }
        # A sample keeps its id when a late span changes its request's.
        sql = "SELECT trace_key, sample_id, tenant FROM {} WHERE {} IN {{keys:Array(String)}}"
        tenants = store.lookup(
            "SELECT case_id, tenant FROM cases WHERE case_id IN {keys:Array(String)}", self._ids["case_id"]
        )
        return [leak.hold("", "", tenants.get(id_, ""), id_) for id_ in self._ids["case_id"]] + [
            leak.hold(**row, in_sample=row["sample_id"] in self._samples)
            for table in ("requests", "samples")
            for column, ids in wanted.items()
            for keys in chunks(ids)
            for row in store.query(sql.format(table, column), keys=keys)
        ]


def words_of(context: Context, leak: LeakRow) -> Learned:
    return Learned(context.key, leak.typed_phrases)


def withhold(context: Context, leak: LeakRow, tables: Iterable[type[Row]]) -> Reached:
    store, words, reached = context.store.unfiltered, words_of(context, leak), Reached()
    for row in tables:
        for found in search(store, row, words):
            reached.add(found)
    store.insert(reached.holds(store, leak))
    return reached


def to_search_at_once(store: Store) -> Iterator[type[Row]]:
    """All that was made of samples, and whatever else is small. The rest is read only through the door."""
    sql = """
        SELECT table, sum(data_uncompressed_bytes) FROM system.parts
        WHERE database = currentDatabase() AND active AND table IN {keys:Array(String)} GROUP BY table
    """
    sizes = store.lookup(sql, (row.table.name for row in with_text(store)))
    for row in with_text(store):
        size, ties = sizes.get(row.table.name, 0), set(row.table.erase_by).intersection(_TIES)
        is_corpus = not row.table.retention
        if size and ties and (size < _QUICK_BYTES or ("sample_id" in ties and not is_corpus)):
            yield row


def announcements(store: Store, leak_id: str) -> list[Event]:
    """So that Label Studio loses a withheld sample, and curation catches up on one that has returned."""
    sql = """
        SELECT sample_id, request_id FROM samples
        WHERE sample_id IN (SELECT sample_id FROM leak_holds WHERE leak_id = {id:String})
    """
    return [SampleRefreshed(**row) for row in store.query(sql, id=leak_id)]
