"""When a labeler gets an anchor or a repeat, and which.

A labeler's turns follow a random schedule that only the installation's key gives. So giving a task back brings
the same one again, and the count of what is left can include the hidden tasks to come.
"""

from functools import cached_property
from typing import Any

import numpy as np

from casemill.platform.db.store import Store
from casemill.platform.stage import Context
from casemill.review.labeling.guidelines import current_guideline
from casemill.review.labeling.tables.labels import BLIND
from casemill.review.labeling.tables.tasks import (
    ALL,
    NOT_ACCEPTED,
    SHOWABLE,
    TaskCondition,
    TaskRow,
    TaskState,
    task_id,
    unseen_by,
)
from casemill.review.labeling.task import SYSTEM
from casemill.review.labeling.team.hidden_task import HiddenTask
from casemill.review.labeling.team.tables import HiddenTaskRow, Kind
from casemill.traffic.redaction.public import SEALED

_NAME = "{annotator:String}"
_SOURCES: dict[Kind, str] = {
    "anchor": f"""
        task_id IN (SELECT task_id FROM anchors WHERE state = 'active' AND by != {_NAME}) AND task_id IN (
            SELECT task_id FROM task_states WHERE resting = 'accepted' AND NOT has(seen_by, {_NAME})
        )""",
    # Under another guideline, another answer may be the right one.
    "repeat": f"""
        task_id NOT IN (SELECT task_id FROM anchors WHERE by = {_NAME}) AND task_id IN (
            SELECT task_id FROM labels WHERE annotator = {_NAME} AND source = 'human' GROUP BY task_id
            HAVING min({BLIND}) AND min(guideline_version = {{version:String}})
                AND max(at) <= {{before:DateTime64(6, 'UTC')}}
        )""",
}
_COPIED = f"SELECT source_id FROM hidden_tasks WHERE annotator = {_NAME}"


def _can_be_copied(kind: Kind) -> str:
    return f"output_id = '' AND {_SOURCES[kind]} AND task_id NOT IN ({_COPIED} AND done)"


class HiddenSchedule:
    """One labeler's, as they stand at this moment. The context says which tenants' tasks they may see."""

    def __init__(self, context: Context, annotator: str, among: TaskCondition) -> None:
        self._context, self._annotator, self._among = context, annotator, among
        self._settings = context.settings.labeling

    def due(self) -> HiddenTaskRow | None:
        """The hidden task to serve now, in place of the next in the queue."""
        [kind] = self._schedule(1)
        if not (kind and (sources := self._sources(kind))):
            return None
        source_id, sample_id, tenant = sources[0]
        # It looks like any task's id.
        key = task_id(self._context.key.digest("hidden task", f"{source_id}/{self._annotator}"))
        return by_id(self._context.store, key) or HiddenTaskRow(
            task_id=key,
            source_id=source_id,
            sample_id=sample_id,
            tenant=tenant,
            kind=kind,
            annotator=self._annotator,
            at=self._context.now(),
        )

    def left(self) -> int:
        """With the hidden tasks to come, so that the count falls by one after those too."""
        # One query, since working out what may be shown costs more than all the rest.
        sources = (f"groupArrayIf(sample_id, {_can_be_copied(kind)}) AS {kind}" for kind in _SOURCES)
        unseen = unseen_by(self._annotator, ALL)
        [found] = self._query(f"countIf({NOT_ACCEPTED} AND {unseen.sql}) AS waiting, {', '.join(sources)}")
        supply = {kind: sum(each not in self._sealed for each in found[kind]) for kind in _SOURCES}
        waiting: int = found["waiting"]
        return waiting + (self._among_next(waiting, supply) if any(supply.values()) else 0)

    def _among_next(self, tasks: int, supply: dict[Kind, int]) -> int:
        """How many hidden tasks will be served before this many others are done."""
        hidden = 0
        for kind in self._schedule(8 * tasks + 100) if tasks else ():
            if kind and supply[kind]:
                supply[kind] -= 1
                hidden += 1
            elif not (tasks := tasks - 1):
                break
        return hidden

    def _schedule(self, turns: int) -> list[Kind | None]:
        sql = f"""
            SELECT (SELECT count() FROM task_states WHERE has(seen_by, {_NAME}))
                + (SELECT count() FROM hidden_tasks WHERE annotator = {_NAME} AND done)
        """
        bits = np.random.PCG64(int(self._context.key.digest("hidden turns", self._annotator), 16))
        bits.advance(int(self._context.store.scalar(sql, annotator=self._annotator)))
        anchors, repeats = self._settings.anchor_share, self._settings.repeat_share
        return [
            "anchor" if chance < anchors else "repeat" if chance < anchors + repeats else None
            for chance in np.random.Generator(bits).random(turns).tolist()
        ]

    def _sources(self, kind: Kind) -> list[tuple[str, str, str]]:
        """The tasks that could be copied. One that was given back is first, and the others in a random order."""
        order = f"ORDER BY task_id IN ({_COPIED}) DESC, cityHash64(task_id, {_NAME})"
        rows = self._query("task_id, sample_id, tenant", f"AND {_can_be_copied(kind)} {order}")
        return [
            (row["task_id"], row["sample_id"], row["tenant"])
            for row in rows
            if row["sample_id"] not in self._sealed
        ]

    def _query(self, selected: str, rest: str = "") -> list[dict[str, Any]]:
        """Of the tasks that this labeler may be shown."""
        return self._context.store.query(
            f"SELECT {selected} FROM tasks WHERE {SHOWABLE} AND {self._among.sql} {rest}",
            annotator=self._annotator,
            version=current_guideline(self._context).version,
            before=self._context.now() - self._settings.repeat_after,
            **self._among.parameters,
        )

    @cached_property
    def _sealed(self) -> set[str]:
        """Showing one would use up a view of its holdout."""
        return set(self._context.ask(SEALED)(self._context.store.unfiltered))


def opened(context: Context, hidden: HiddenTaskRow | None) -> HiddenTask | None:
    """It is closed along with the task that it copies."""
    store, condition = context.store, "task_id = {key:String}"
    if hidden is None or (source := store.first(TaskRow, condition, key=hidden.source_id)) is None:
        return None
    task = HiddenTask(hidden, source, context.now(), current_guideline(context).version)
    if store.first(TaskState, f"{condition} AND resting = 'rejected'", key=hidden.source_id):
        task.reject(SYSTEM, "its task was rejected")
    return task


def by_id(store: Store, key: str) -> HiddenTaskRow | None:
    return store.first(HiddenTaskRow, "task_id = {key:String}", key=key)
