"""Deletes from Label Studio what may no longer be shown here."""

import logging
from collections.abc import Sequence

from casemill.lib.errors import CasemillError
from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.review.labeling.label_studio.client import LabelStudio, connect
from casemill.review.labeling.label_studio.form import blank
from casemill.review.labeling.tables.remote_tasks import RemoteTask, awaiting_sync, copies_to_delete
from casemill_contracts.base import Event
from casemill_contracts.events.labels import LabelAccepted
from casemill_contracts.topics import ERASURES, LABELS

log = logging.getLogger(__name__)


def recall(context: Context, studio: LabelStudio, *, synced: bool = False) -> list[RemoteTask]:
    """Delete the copies, with their annotations, and return the rows that say so.

    A sample with flagged words will return. Unless its annotations have just been `synced`, they stay and only its
    text goes. Copies are looked up by our own id, which also finds one whose upload was never acknowledged.
    """
    spared = set() if synced else awaiting_sync(context.store, studio.server)
    copies = [
        copy
        for copy in copies_to_delete(context.store, studio.server)
        if not (copy.blanked and copy.task_id in spared)
    ]
    blanked = set()
    for project in {copy.project for copy in copies}:
        doomed = {copy.task_id for copy in copies if copy.project == project}
        for task in [each for each in studio.tasks(project) if each["data"].get("task_id") in doomed]:
            path, task_id = f"/api/tasks/{task['id']}/", task["data"]["task_id"]
            given = sum(not each["was_cancelled"] for each in task["annotations"]) if task_id in spared else 0
            if given:  # with that `overlap`, it is served to nobody else
                studio.call(
                    "PATCH", path, {"data": blank(task["data"]), "overlap": given, "is_labeled": True}
                )
                blanked.add((project, task_id))
            else:
                studio.call("DELETE", path)
    deleted = {"deleted_at": context.now()}
    return [
        copy.model_copy(update={"blanked": True} if (copy.project, copy.task_id) in blanked else deleted)
        for copy in copies
    ]


class Recall(Stage):
    """An outage of Label Studio does not fail the step: the next tick or sync tries again."""

    name = "labeling.recall"
    consumes = (LABELS, ERASURES)
    tick_seconds = 60

    def handle(self, events: Sequence[Event]) -> Outcome:
        return Outcome() if all(isinstance(event, LabelAccepted) for event in events) else self._attempt()

    def tick(self, tick: Tick) -> Outcome:
        return self._attempt()

    def _attempt(self) -> Outcome:
        settings = self.context.settings.labeling
        if settings.label_studio_url is None:
            return Outcome()
        try:
            with connect(settings) as studio:
                return Outcome(rows=[*recall(self.context, studio)])
        except CasemillError as error:
            log.warning("Withdrawn or erased tasks may still be in Label Studio. %s", error)
            return Outcome()
