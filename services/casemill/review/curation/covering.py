"""Which cases stand against which failures."""

from collections.abc import Sequence
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.db.tombstones import not_erased
from casemill.platform.stage import Context
from casemill.review.curation.case_topics import topics_of_cases
from casemill.review.curation.tables.cases import latest
from casemill.review.curation.tables.snapshots import SnapshotRow
from casemill.review.labeling.public import COUNTED_LABELS
from casemill.traffic.assembly.public import topics_of_samples
from casemill.traffic.redaction.public import READABLE_CASE


class CoveringCase(NamedTuple):
    case_id: str
    sample_id: str
    state: str
    app: str
    codes: list[str]
    """Those of its sample's label, and its slice `code`. A failure without a code has the empty one."""
    split: str
    """Empty unless the snapshot holds it."""


def covering_cases(store: Store, snapshot_id: str) -> list[CoveringCase]:
    """Every case that can still be read."""
    sql = f"""
        SELECT c.case_id AS case_id, c.sample_id AS sample_id, state, slices['app'] AS app, split,
               arrayDistinct(arrayConcat(failed, if(slices['code'] = '', [], [slices['code']]))) AS codes
        FROM (
            SELECT case_id, case_version, sample_id, slices FROM cases
            WHERE {READABLE_CASE} AND {not_erased("case_id")} ORDER BY case_version DESC LIMIT 1 BY case_id
        ) AS c
        JOIN (
            SELECT case_id, case_version, argMax(state, at) AS state FROM case_decisions GROUP BY case_id, case_version
        ) AS d ON d.case_id = c.case_id AND d.case_version = c.case_version
        LEFT JOIN (
            SELECT sample_id, if(empty(codes), [''], codes) AS failed FROM ({COUNTED_LABELS}) WHERE NOT passed
        ) AS l ON l.sample_id = c.sample_id
        LEFT JOIN (
            SELECT case_id, toString(split) AS split FROM snapshot_members WHERE snapshot_id = {{id:String}}
        ) AS m ON m.case_id = c.case_id
    """
    return [CoveringCase(**row) for row in store.query(sql, id=snapshot_id)]


def topics_covered(context: Context, cases: Sequence[CoveringCase]) -> dict[str, str]:
    """By case id. Only a case whose request has no topic is read, for that of its words."""
    of_samples = topics_of_samples(context, (case.sample_id for case in cases))
    found = {case.case_id: topic for case in cases if (topic := of_samples.get(case.sample_id))}
    others = latest(context.store, (case.case_id for case in cases if case.case_id not in found))
    return found | (topics_of_cases(context, others.values()) if others else {})


def current_snapshot(store: Store) -> SnapshotRow | None:
    """The live one to which an alias was last pointed, or else the newest."""
    sql = """
        SELECT s.* FROM snapshots AS s LEFT JOIN (
            SELECT target, max(moved) AS pointed FROM (
                SELECT argMax(snapshot_id, number) AS target, max(at) AS moved FROM alias_moves GROUP BY alias
            ) GROUP BY target
        ) AS aliases ON aliases.target = s.snapshot_id
        WHERE s.snapshot_id NOT IN (SELECT snapshot_id FROM snapshot_marks WHERE kind = 'retired')
        ORDER BY pointed DESC, created_at DESC LIMIT 1
    """
    return next(iter(store.select(SnapshotRow, sql)), None)
