"""The labeling queue: what is to be judged, where each task stands, and how it got there."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from casemill.lib.ids import derive_id
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import SAMPLE_DAYS, TEXT_FREE_DAYS, Retention, Row, Table
from casemill.traffic.redaction.public import KEPT, WITHDRAWN, held
from casemill_contracts.api.labels import TaskAgreement
from casemill_contracts.api.tasks import TaskFacts, TaskStatus, TaskSummary, Transition
from casemill_contracts.columns import Column, Dimension


def task_id(subject_id: str) -> str:
    """A sample or a replay output has one task, however often it is drawn."""
    return derive_id("tsk", subject_id)


class TaskRow(Row, TaskFacts):
    """A sample or a replay output that is to be judged."""

    table = Table(
        "tasks",
        owner="labeling",
        order_by="task_id",
        keep_highest="labels_needed",
        retention=(Retention(TEXT_FREE_DAYS, "created_at"),),
        erase_by=("sample_id", "case_id"),
    )

    def copied_as(self, hidden_id: str) -> "TaskRow":
        return self.model_copy(update={"task_id": hidden_id, "labels_needed": 1})


class TaskState(Row):
    """Where a task stands. A task without this row is `created`. Only the console writes it."""

    table = Table(
        "task_states",
        owner="labeling",
        order_by="task_id",
        keep_highest="version",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=("sample_id", "case_id"),
    )
    task_id: str
    sample_id: str
    case_id: str = ""
    tenant: Dimension = ""
    version: Annotated[int, Column("UInt32")] = 0
    """The number of its last transition."""
    state: TaskStatus = "created"
    resting: TaskStatus = "created"
    """What its labels alone make it, and so the state that it returns to when a lease ends."""
    holder: str = ""
    lease_id: str = ""
    expires_at: datetime | None = None
    seen_by: tuple[str, ...] = ()
    """Who labelled or skipped it, and is not offered it again."""
    label_id: str = ""
    """The label that stands for it so far."""
    agreement: TaskAgreement = "single"
    at: datetime
    by_queue: bool = False
    """It was served to someone who gets only some queues' tasks, so perhaps ahead of its turn."""


class TransitionRow(Row, Transition):
    """One change of a task's state. The first, to `created`, is the task's own row."""

    table = Table(
        "task_transitions",
        owner="labeling",
        order_by="task_id, version",
        retention=(Retention(TEXT_FREE_DAYS, "at"), Retention(SAMPLE_DAYS, "at", ("comment",))),
        erase_by=("sample_id", "case_id"),
    )


OPEN_OR_WITHHELD = f"""{KEPT} AND (
    output_id IN (SELECT output_id FROM blind_outputs)
    OR (output_id = '' AND sample_id IN (SELECT sample_id FROM samples))
) AND task_id NOT IN (SELECT task_id FROM task_states WHERE resting = 'rejected')"""
"""It may be shown, or will be again once a flag on its words has been decided."""
SHOWABLE = f"{OPEN_OR_WITHHELD} AND NOT ({held('sample_id')} OR {held('case_id')})"
"""The condition on tasks or labels whose text is still there, and may be shown."""

STATES = "SELECT task_id FROM task_states WHERE"
NOW = "{now:DateTime64(6, 'UTC')}"
NOT_ACCEPTED = f"task_id NOT IN ({STATES} resting = 'accepted')"
WAITING = f"{SHOWABLE} AND {NOT_ACCEPTED}"
IN_ORDER = "ORDER BY position, created_at, task_id"

BY_QUEUE = "sample_id IN (SELECT sample_id FROM task_states WHERE by_queue AND label_id != '')"
UNREACHED = f"""sample_id IN (
    SELECT sample_id FROM tasks
    WHERE output_id = '' AND {WAITING} AND task_id NOT IN ({STATES} notEmpty(seen_by))
)"""
"""The condition on draws whose task waits, and has been neither labelled nor skipped."""


class TaskCondition(NamedTuple):
    """A condition on a table with a `sample_id`, and its parameters."""

    sql: str
    parameters: dict[str, Any]


ALL = TaskCondition("1", {})


def sample_facts(store: Store, sample_ids: Iterable[str]) -> list[dict[str, Any]]:
    """What a task copies from its sample, for those of these that can be read, now or later."""
    sql = (
        "SELECT sample_id, request_id, app, tenant FROM samples "
        f"WHERE sample_id IN {{keys:Array(String)}} AND {KEPT}"
    )
    return [row for keys in chunks(sample_ids) for row in store.query(sql, keys=keys)]


def showable(store: Store, task_ids: Iterable[str]) -> list[TaskRow]:
    """A hidden task may be shown whenever the task that it copies may."""
    wanted, condition = set(task_ids), f"task_id IN {{keys:Array(String)}} AND {SHOWABLE}"

    def among(ids: Iterable[str]) -> dict[str, TaskRow]:
        return {t.task_id: t for keys in chunks(ids) for t in store.where(TaskRow, condition, keys=keys)}

    found = among(wanted)
    sql = "SELECT task_id, source_id FROM hidden_tasks WHERE task_id IN {keys:Array(String)}"
    copies = store.lookup(sql, wanted - found.keys())
    sources = among(copies.values())
    return [*found.values(), *(sources[of].copied_as(key) for key, of in copies.items() if of in sources)]


def withdrawn_but_open(store: Store) -> list[TaskRow]:
    return store.where(TaskRow, f"{WITHDRAWN} AND task_id NOT IN ({STATES} resting = 'rejected')")


def held_by(store: Store, annotator: str, now: datetime) -> TaskRow | None:
    """It may be a hidden task."""
    sql = f"""
        {STATES} holder = {{annotator:String}} AND expires_at > {NOW}
        UNION ALL SELECT task_id FROM hidden_tasks WHERE annotator = {{annotator:String}} AND expires_at > {NOW}
    """
    own = (row["task_id"] for row in store.query(sql, annotator=annotator, now=now))
    return next(iter(showable(store, own)), None)


def unseen_by(annotator: str, among: TaskCondition) -> TaskCondition:
    seen = f"{STATES} has(seen_by, {{annotator:String}})"
    return TaskCondition(
        f"task_id NOT IN ({seen}) AND {among.sql}", among.parameters | {"annotator": annotator}
    )


_SUMMARIES = f"""
    SELECT task_id, t.sample_id AS sample_id, output_id, request_id, labels_needed, created_at, position,
           multiIf(s.task_id = '', 'created', s.expires_at <= {NOW}, s.resting, s.state) AS state,
           if(s.expires_at > {NOW}, s.holder, '') AS holder
    FROM (SELECT * FROM tasks WHERE task_id IN ({STATES} resting IN ('accepted', 'rejected')) OR {SHOWABLE}) AS t
    LEFT JOIN task_states AS s USING task_id
"""


def summaries(
    store: Store, now: datetime, states: Sequence[TaskStatus], limit: int | None = None, offset: int = 0
) -> Iterator[TaskSummary]:
    """Of the tasks in these states, or of all."""
    condition = "state IN {states:Array(String)}" if states else "1"
    sql = f"SELECT * FROM ({_SUMMARIES}) WHERE {condition} {IN_ORDER}"
    sql += " LIMIT {limit:UInt32} OFFSET {offset:UInt32}" if limit else ""
    return store.stream(TaskSummary, sql, now=now, states=list(states), limit=limit, offset=offset)


def task_counts(store: Store, now: datetime) -> Counter[str]:
    """How many tasks are in each state."""
    rows = store.query(f"SELECT state, count() AS tasks FROM ({_SUMMARIES}) GROUP BY state", now=now)
    return Counter({row["state"]: row["tasks"] for row in rows})
