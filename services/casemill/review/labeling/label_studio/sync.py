"""One round of sync. It works from what is on both sides, so it is safe to repeat or to interrupt."""

import html
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from fastapi import APIRouter

from casemill.lib.errors import Conflict
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Caller, Curator
from casemill.review.labeling.guidelines import Guidelines, current_guideline
from casemill.review.labeling.importing import import_rows
from casemill.review.labeling.label_studio import form
from casemill.review.labeling.label_studio.client import LabelStudio, connect
from casemill.review.labeling.label_studio.recall import recall
from casemill.review.labeling.subjects import subjects
from casemill.review.labeling.tables.drawn import out_of_order
from casemill.review.labeling.tables.order import waiting
from casemill.review.labeling.tables.remote_tasks import RemoteTask, copies_in
from casemill.review.labeling.tables.tasks import TaskRow
from casemill_contracts.api.label_files import PRIVACY, LabelStudioSync, RefusedAnnotation

router = APIRouter(prefix="/v1", tags=["labeling"])

_syncing = threading.Lock()
_SENT_AT_ONCE = 50
_IMPORTED_AT_ONCE = 200

Remote = Mapping[str, Any]


@router.post("/label-studio/sync")
def sync_label_studio(caller: Curator) -> LabelStudioSync:
    """Import annotations from Label Studio, send it the waiting tasks, and delete what must go."""
    if not _syncing.acquire(blocking=False):
        raise Conflict("A sync is running. Try again when it has ended.")
    try:
        with connect(caller.context.settings.labeling) as studio:
            return _sync(caller, studio)
    finally:
        _syncing.release()


def _sync(caller: Caller, studio: LabelStudio) -> LabelStudioSync:
    context = caller.context
    project = _project(studio, context)
    ours = {copy.task_id for copy in copies_in(context.store, studio.server, project)}
    remote: dict[str, list[Remote]] = defaultdict(list)
    for task in studio.tasks(project):
        if task["data"].get("task_id") in ours:
            task["data"].pop("turns", None)
            remote[task["data"]["task_id"]].append(task)

    labels, refused = _pull(caller, studio, [task for copies in remote.values() for task in copies])
    recalled = recall(context, studio, synced=True)
    context.pipeline.commit("labeling.sync", Outcome(rows=[*recalled]))
    queue = waiting(context.store)
    gone = {copy.task_id for copy in recalled}
    wanted = {task.task_id for task in queue}
    removed = sum(_offer(studio, copies, key in wanted) for key, copies in remote.items() if key not in gone)
    there = remote.keys() - gone
    return LabelStudioSync(
        project_url=f"{studio.server}/projects/{project}",
        sent=_push(caller, studio, project, [task for task in queue if task.task_id not in there]),
        deleted=len(recalled) + removed,
        labels=labels,
        refused=refused,
        frames=out_of_order(context.store, (copies[0]["data"]["sample_id"] for copies in remote.values())),
    )


def _project(studio: LabelStudio, context: Context) -> int:
    """Its form and instructions follow the guideline. Earlier ones stay, for the tasks that were sent under them."""
    title, guidelines = context.settings.labeling.label_studio_project, context.shared(Guidelines)
    current = guidelines.current
    wanted = {
        "label_config": form.label_config(guidelines.codes_ever()),
        "expert_instruction": form.instructions(current),
    }
    project = min(studio.projects(title), key=lambda each: int(each["id"]), default=None)
    if project is None:
        return int(
            studio.call("POST", "/api/projects/", wanted | {"title": title, "show_instruction": True})["id"]
        )
    shown = project.get("expert_instruction") or ""
    if html.unescape(wanted["expert_instruction"]) not in html.unescape(shown):
        wanted["expert_instruction"] += shown and f"<hr>{shown}"
        studio.call("PATCH", f"/api/projects/{project['id']}/", wanted)
    return int(project["id"])


def _pull(
    caller: Caller, studio: LabelStudio, tasks: Sequence[Remote]
) -> tuple[Counter[str], list[RefusedAnnotation]]:
    """Of one person's annotations on a task the last counts, and an edit there is a revision here."""
    emails = {user["id"]: user["email"] for user in studio.call("GET", "/api/users/") or ()}
    labels: Counter[str] = Counter()
    refused = []
    for start in range(0, len(tasks), _IMPORTED_AT_ONCE):
        latest = {
            (row["sample_id"], row["annotator"], row["label"] == PRIVACY): (task["id"], row)
            for task in tasks[start : start + _IMPORTED_AT_ONCE]
            for row in form.annotations(task, emails)
        }
        rows = [row for _, row in latest.values()]
        edited = [row["updated_at"] and datetime.fromisoformat(row["updated_at"]) for row in rows]
        results = import_rows(caller, rows, {}, replace=True, edited_at=edited).rows
        for (remote_id, _), result in zip(latest.values(), results, strict=True):
            labels[result.status] += 1
            if result.status == "refused":
                refused.append(RefusedAnnotation(remote_task=remote_id, reason=result.reason))
    return labels, refused


def _offer(studio: LabelStudio, copies: Sequence[Remote], wanted: bool) -> int:
    """Have Label Studio serve a task for as long as it needs a label. Returns how many copies it deleted."""
    first, *others = sorted(copies, key=lambda task: (not task["annotations"], task["id"]))
    spare = [task for task in (others if wanted else copies) if not (task["annotations"] or task["drafts"])]
    for task in spare:
        studio.call("DELETE", f"/api/tasks/{task['id']}/")
    # Its label stream serves a task until that has `overlap` annotations, and never twice to one person.
    overlap = sum(not each["was_cancelled"] for each in first["annotations"]) + wanted
    if overlap and overlap != first["overlap"]:
        studio.call("PATCH", f"/api/tasks/{first['id']}/", {"overlap": overlap, "is_labeled": not wanted})
    return len(spare)


def _push(caller: Caller, studio: LabelStudio, project: int, tasks: Sequence[TaskRow]) -> int:
    context, sent = caller.context, 0
    found = subjects(context.store, tasks)
    while part := list(islice(found, _SENT_AT_ONCE)):
        caller.audit("task.sync", [subject.task.subject_id for subject in part])
        copies = [
            RemoteTask(server=studio.server, project=project, **subject.task.model_dump()) for subject in part
        ]
        context.pipeline.commit("labeling.sync", Outcome(rows=[*copies]))
        version = current_guideline(context).version
        studio.call(
            "POST", f"/api/projects/{project}/import", [{"data": form.task_data(s, version)} for s in part]
        )
        # A recall during the upload found nothing to delete and closed its row, so open the rows again.
        context.pipeline.commit("labeling.sync", Outcome(rows=[*copies]))
        sent += len(part)
    return sent
