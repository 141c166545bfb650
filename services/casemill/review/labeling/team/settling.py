"""Tasks that wait for a second label: why, who could give it, and doing without."""

from collections import defaultdict

from casemill.lib.errors import Conflict
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.review.labeling.queue import TaskQueue, annotator_of
from casemill.review.labeling.tables.labels import PROGRAMS
from casemill.review.labeling.tables.tasks import SHOWABLE
from casemill.review.labeling.team.backlog import recent_labelers, samples_among
from casemill.review.labeling.team.queues import TeamQueues
from casemill_contracts.api.team import Settled, SettlingOrder, UnsettledTask

_ONCE = "SELECT task_id, label_id, seen_by FROM task_states WHERE resting = 'submitted'"
_UNSETTLED = f"""
    SELECT t.task_id AS task_id, t.sample_id AS sample_id, output_id, request_id, s.label_id AS label_id,
           annotator, source, label, seen_by, risks
    FROM (SELECT * FROM tasks WHERE {SHOWABLE}) AS t
    JOIN ({_ONCE}) AS s ON s.task_id = t.task_id
    JOIN (
        SELECT label_id, annotator, source, label, at FROM labels WHERE task_id IN (SELECT task_id FROM ({_ONCE}))
    ) AS l ON l.label_id = s.label_id
    LEFT JOIN (
        SELECT sample_id, arraySort(arrayIntersect(groupUniqArrayArray(signals), {{risky:Array(String)}})) AS risks
        FROM draws WHERE hasAny(signals, {{risky:Array(String)}}) GROUP BY sample_id
    ) AS d ON d.sample_id = t.sample_id
    ORDER BY l.at, task_id
"""


def unsettled(context: Context) -> list[UnsettledTask]:
    """Those that nobody else could label come first, and then the longest waiting."""
    rows = context.store.query(_UNSETTLED, risky=list(context.settings.labeling.high_risk))
    people = _people_for(context, [row["sample_id"] for row in rows]) if rows else {}
    found = []
    for row in rows:
        if row["source"] in PROGRAMS:
            cause, why = "program", f"A {row['source']} cannot decide it alone, so it needs a person's label."
        elif row["risks"] and not row["output_id"]:
            signals = " and ".join(row["risks"]).replace("_", " ")
            cause, why = "high_risk", f"It is high-risk ({signals}), so two people label it."
        else:
            cause, why = (
                "double_share",
                "It was picked at random to get two labels, to measure agreement.",
            )
        others = len(people[row["sample_id"]] - set(row["seen_by"]))
        found.append(UnsettledTask.model_validate(row | {"cause": cause, "why": why, "others": others}))
    return sorted(found, key=lambda task: task.others > 0)


def settle(caller: Caller, wanted: SettlingOrder) -> Settled:
    """All of the tasks, or none."""
    with caller.context.shared(TaskQueue).changing_several("settle", wanted.tasks) as tasks:
        waiting = [task for task in tasks if task.state.resting != "accepted"]
        for task in waiting:
            task.waive_second_label(annotator_of(caller))
        if wanted.label_ids is not None and {t.state.label_id for t in waiting} - set(wanted.label_ids):
            raise Conflict("A label has changed since you opened the list, so nothing was settled.")
        caller.audit("task.settle", (task.row.subject_id for task in waiting))
    return Settled(settled=len(waiting), already=len(tasks) - len(waiting))


def _people_for(context: Context, sample_ids: list[str]) -> dict[str, set[str]]:
    """Who is served each of these samples' tasks."""
    active = recent_labelers(context)
    queues, found = TeamQueues(context), defaultdict[str, set[str]](set)
    for queue in queues.all:
        if people := {each for each in (*active, *queue.people) if queue in queues.of(each)}:
            for sample_id in samples_among(context.store, queues.tasks_of([queue]), sample_ids):
                found[sample_id] |= people
    return found
