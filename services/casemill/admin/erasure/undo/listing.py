"""Imports as people see them."""

from collections.abc import Sequence

from casemill.platform.db.store import Store
from casemill.traffic.ingest.public import ImportRow, latest_undos
from casemill_contracts.api.ingest import ListedImport

_ITEMS = "FROM import_items WHERE import_id IN {keys:Array(String)}"
_REQUESTS = f"""
    SELECT import_id, (count(), arrayStringConcat(arraySort(groupUniqArray(10)(toString(app))), ', ')) AS found
    FROM (SELECT DISTINCT import_id, trace_key {_ITEMS} AND kind = 'fragment') AS own
    JOIN (SELECT trace_key, app FROM requests WHERE trace_key IN (SELECT trace_key {_ITEMS})) AS made USING trace_key
    GROUP BY import_id
"""
_FEEDBACK = f"""
    SELECT import_id, uniqExact(key) AS found {_ITEMS} AND kind = 'feedback'
    AND key IN (SELECT feedback_id FROM feedback SETTINGS final = 0) GROUP BY import_id
"""


def listed(store: Store, rows: Sequence[ImportRow]) -> list[ListedImport]:
    undos = latest_undos(store, (row.import_id for row in rows))
    standing = [row.import_id for row in rows if row.import_id not in undos]
    requests, feedback = store.lookup(_REQUESTS, standing), store.lookup(_FEEDBACK, standing)

    def described(row: ImportRow) -> ListedImport:
        count, app = requests.get(row.import_id, (0, row.app))
        facts = {"app": app, "requests": count, "feedback": feedback.get(row.import_id, 0)}
        facts["state"] = "imported" if row.closed else "open"
        if undo := undos.get(row.import_id):
            facts = undo.model_dump(include=set(facts)) | {
                "undone_by": undo.by,
                "undone_at": undo.finished_at,
            }
            facts["state"] = "undone" if undo.finished_at else "undoing"
        return ListedImport.model_validate(dict(row) | facts)

    return [described(row) for row in rows]
