"""An anchor or a repeat, as the queue handles it."""

from datetime import datetime

from casemill.platform.stage import Outcome
from casemill.review.labeling.tables.tasks import TaskRow, TransitionRow
from casemill.review.labeling.task import Task
from casemill.review.labeling.team.pace import seconds_taken
from casemill.review.labeling.team.tables import HiddenTaskRow


class HiddenTask(Task):
    """It behaves as any task does, but all that happens to it goes into one row, and no event tells of it."""

    def __init__(self, hidden: HiddenTaskRow, source: TaskRow, now: datetime, guideline: str) -> None:
        self._hidden = hidden
        super().__init__(source.copied_as(hidden.task_id), hidden.state, hidden.labels, now, guideline)

    @property
    def transitions(self) -> list[TransitionRow]:
        new = (row for row in super().outcome().rows if isinstance(row, TransitionRow))
        return [*self._hidden.transitions, *new]

    def outcome(self) -> Outcome:
        if self.state == self._hidden.state:
            return Outcome()
        changes = self.state.model_dump(include={"version", "expires_at", "at"}) | {
            "done": bool(self.state.seen_by),
            "guideline_version": self._guideline,
            "state": self.state,
            "labels": tuple(self.labels),
            "transitions": tuple(self.transitions),
        }
        if self.labels:
            first, last = self.labels[0], self.labels[-1]
            changes |= last.model_dump(include={"source", "guideline_version"})
            changes |= {"answer": last.label, "seconds": seconds_taken(self.transitions, first.at)}
        return Outcome(rows=[self._hidden.model_copy(update=changes)])
