"""Deletes from Label Studio what may no longer be shown here."""

import logging
from collections.abc import Sequence

from casemill.lib.errors import CasemillError
from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.review.labeling.label_studio.client import LabelStudio, connect
from casemill.review.labeling.tables.remote_tasks import RemoteTask, copies_to_delete
from casemill_contracts.base import Event
from casemill_contracts.events.labels import LabelAccepted
from casemill_contracts.topics import ERASURES, LABELS

log = logging.getLogger(__name__)


def recall(context: Context, studio: LabelStudio) -> list[RemoteTask]:
    """Delete the copies, with their annotations, and return the rows that say so.

    They are looked up by our own id, which also finds one whose upload was never acknowledged.
    """
    copies = copies_to_delete(context.store, studio.server)
    for project in {copy.project for copy in copies}:
        doomed = {copy.task_id for copy in copies if copy.project == project}
        for remote_id in [
            task["id"] for task in studio.tasks(project) if task["data"].get("task_id") in doomed
        ]:
            studio.call("DELETE", f"/api/tasks/{remote_id}/")
    return [copy.model_copy(update={"deleted_at": context.now()}) for copy in copies]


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
