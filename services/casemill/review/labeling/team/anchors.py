"""Making, retiring and listing anchors."""

from casemill.lib.errors import Conflict, NotFound
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.review.labeling.queue import TaskQueue, annotator_of
from casemill.review.labeling.tables.tasks import SHOWABLE, showable, task_id
from casemill.review.labeling.team.hidden_task import HiddenTask
from casemill.review.labeling.team.tables import AnchorRow
from casemill.traffic.redaction.public import KEPT, SEALED
from casemill_contracts.api.team import Anchor, NewAnchor

KNOWN = """
    SELECT task_id AS source_id, toString(label) AS known, guideline_version AS known_under FROM labels
    WHERE task_id IN (SELECT task_id FROM anchors)
        AND label_id IN (SELECT label_id FROM task_states WHERE resting = 'accepted')
"""
"""SQL for each anchor's known answer."""


def add(caller: Caller, wanted: NewAnchor) -> Anchor:
    """Adding it again changes nothing. One that was retired is served again, and its answers count."""
    context = caller.context
    with context.shared(TaskQueue).changing("anchor", wanted.task) as task:
        row = task.row
        if row.output_id or isinstance(task, HiddenTask):
            raise Conflict(
                "Only the task of a sample can be an anchor. This one is a replay output, or a copy."
            )
        if task.state.resting != "accepted":
            raise Conflict("An anchor needs a known answer, and this task has no accepted label.")
        if wanted.label_id not in (None, task.state.label_id):
            raise Conflict("This task's label has changed since you opened the page. Look at it again.")
        if not showable(context.store, [row.task_id]):
            raise Conflict("This task's text is withheld or has expired, so nobody could label it.")
        if row.sample_id in context.ask(SEALED)(context.store):
            raise Conflict("This sample is in a sealed holdout, so labelers must not be shown it again.")
        last = context.store.first(AnchorRow, "task_id = {key:String}", key=row.task_id)
        if not (last and last.state == "active"):
            caller.audit("anchor.add", [row.sample_id])
            anchor = AnchorRow(
                **row.model_dump(include={"task_id", "sample_id", "tenant"}),
                version=last.version + 1 if last else 1,
                state="active",
                by=annotator_of(caller),
                at=context.now(),
            )
            context.store.insert([anchor])
    return listed(context, row.task_id)[0]


def retire(caller: Caller, key: str, *, void: bool) -> Anchor:
    context = caller.context
    with context.shared(TaskQueue).changing("anchor", key):
        last = context.store.first(
            AnchorRow, f"task_id IN {{keys:Array(String)}} AND {KEPT}", keys=[key, task_id(key)]
        )
        if last is None:
            raise NotFound("This task is not an anchor. `casemill team anchors` lists them.")
        if last.state == "active" or (void and last.state != "void"):
            caller.audit("anchor.retire", [last.sample_id])
            changes = {"state": "void" if void else "retired", "version": last.version + 1}
            context.store.insert([last.model_copy(update=changes)])
    return listed(context, last.task_id)[0]


def listed(context: Context, only: str = "") -> list[Anchor]:
    """The retired ones last, and otherwise the newest first."""
    sql = f"""
        SELECT task_id, sample_id, state, by, at, nullIf(known, '') AS label, known_under AS guideline_version,
               length(given) AS answers, countEqual(given, known) AS correct,
               task_id IN (SELECT task_id FROM tasks WHERE {SHOWABLE}) AS shown
        FROM (SELECT * FROM anchors WHERE {KEPT} AND has([task_id, ''], {{only:String}})) AS a
        LEFT JOIN ({KNOWN}) AS k ON k.source_id = a.task_id
        LEFT JOIN (
            SELECT source_id, groupArray(toString(answer)) AS given FROM hidden_tasks
            WHERE kind = 'anchor' AND answer != '' GROUP BY source_id
        ) AS h ON h.source_id = a.task_id
        ORDER BY state != 'active', at DESC, task_id
    """
    rows = context.store.query(sql, only=only)
    sealed = context.ask(SEALED)(context.store) if rows else ()
    for row in rows:
        is_served = row.pop("shown") and row["label"] and row["sample_id"] not in sealed
        if row["state"] == "active" and not is_served:
            row["state"] = "paused"
    return list(map(Anchor.model_validate, rows))
