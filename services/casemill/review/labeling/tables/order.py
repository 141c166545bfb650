"""The order in which waiting tasks are served."""

from datetime import datetime
from itertools import chain

from casemill.platform.db.store import Store
from casemill.review.labeling.tables.tasks import ALL, IN_ORDER, NOW, STATES, WAITING, TaskCondition, TaskRow

FEW_PICKS = 10
"""Up to so many picked tasks go first. Any more take turns with the random samples."""
_PICKED = "position < 0"
# A request that was picked and then drawn at random must be served at its place too, or it would be a gap.
_IN_RANDOM_ORDER = f"""
    SELECT t.* FROM (SELECT * FROM tasks WHERE output_id = '' AND {{condition}}) AS t
    LEFT JOIN (
        SELECT sample_id, min(position) AS place, 1 AS drawn FROM draws WHERE purpose = 'estimate' GROUP BY sample_id
    ) AS d ON d.sample_id = t.sample_id
    WHERE drawn OR NOT {_PICKED} ORDER BY if({_PICKED}, place, position), created_at, task_id
"""


def waiting(store: Store) -> list[TaskRow]:
    """The tasks that need a label, in the order in which they are served."""
    tasks = store.where(TaskRow, f"{WAITING} {IN_ORDER}")
    picked = [task for task in tasks if task.position < 0]
    if len(picked) <= FEW_PICKS:
        return tasks
    random = store.select(TaskRow, _IN_RANDOM_ORDER.format(condition=WAITING))
    turns = chain.from_iterable(zip(picked[:-FEW_PICKS], random, strict=False))
    return list({task.task_id: task for task in (*turns, *tasks)}.values())


def next_for(store: Store, annotator: str, now: datetime, among: TaskCondition = ALL) -> TaskRow | None:
    """The waiting task whose turn it is, of those that nobody holds and that this annotator has not seen."""
    barred = f"{STATES} expires_at > {NOW} OR has(seen_by, {{annotator:String}})"
    free = f"{WAITING} AND task_id NOT IN ({barred}) AND {among.sql}"
    values = {"annotator": annotator, "now": now, **among.parameters}
    first = store.where(TaskRow, f"{free} {IN_ORDER} LIMIT {FEW_PICKS + 1}", **values)
    if len(first) > FEW_PICKS and first[-1].position < 0:
        seen = "SELECT count() FROM task_states WHERE has(seen_by, {annotator:String})"
        if int(store.scalar(seen, annotator=annotator)) % 2:
            sql = f"{_IN_RANDOM_ORDER.format(condition=free)} LIMIT 1"
            first = store.select(TaskRow, sql, **values) or first
    return next(iter(first), None)
