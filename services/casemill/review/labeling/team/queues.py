"""Queues by filter: which tasks each has, and who gets them."""

import threading
from collections.abc import Iterable
from typing import Any

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.review.labeling.tables.tasks import ALL, TaskCondition
from casemill.review.labeling.team.tables import QueueRow
from casemill.traffic.assembly.public import bind, conditions_sql, stored_conditions
from casemill_contracts.api.team import REST, QueueEdit

MAX_QUEUES = 30

_editing = threading.Lock()


class TeamQueues:
    """As they stand at this moment. A task may be in several, and is in `rest` if none of those has people."""

    def __init__(self, context: Context) -> None:
        self._context = context
        stored = {
            row.name: row for row in context.store.unfiltered.where(QueueRow, "NOT removed ORDER BY name")
        }
        rest = stored.pop(REST, None) or QueueRow(name=REST)
        self.all = [*stored.values(), rest]
        self._staffed = [queue for queue in stored.values() if queue.people]

    def of(self, annotator: str) -> list[QueueRow]:
        """Whoever is named in none works on the rest."""
        return [queue for queue in self.all if annotator in queue.people] or self.all[-1:]

    def is_left_to_nobody(self, queue: QueueRow, labelers: Iterable[str]) -> bool:
        """Only the rest can be: the tasks of any other queue without people are there too."""
        served = any(queue in self.of(each) for each in (*labelers, *queue.people))
        return queue.name == REST and bool(self._staffed) and not served

    def served_to(self, annotator: str) -> TaskCondition:
        return self.tasks_of(self.of(annotator)) if self._staffed else ALL

    def tasks_of(self, queues: Iterable[QueueRow]) -> TaskCondition:
        parameters: dict[str, Any] = {}
        return TaskCondition(self._any_of(queues, parameters), parameters)

    def _any_of(self, queues: Iterable[QueueRow], parameters: dict[str, Any]) -> str:
        return f"({' OR '.join(self._sql(queue, parameters) for queue in queues) or '0'})"

    def _sql(self, queue: QueueRow, parameters: dict[str, Any]) -> str:
        if queue.name == REST:
            return f"NOT {self._any_of(self._staffed, parameters)}"
        tests = []
        if queue.where:
            held = conditions_sql(self._context, queue.where, parameters)
            queued = "sample_id IN (SELECT sample_id FROM tasks)"
            tests.append(f"sample_id IN (SELECT sample_id FROM requests WHERE {held} AND {queued})")
        if queue.risk != "any":
            risky = f"hasAny(signals, {bind(parameters, list(self._context.settings.labeling.high_risk))})"
            tests.append(
                f"sample_id {'NOT ' * (queue.risk == 'normal')}IN (SELECT sample_id FROM draws WHERE {risky})"
            )
        return f"({' AND '.join(tests)})"


def save(caller: Caller, edit: QueueEdit) -> QueueRow:
    """Saving what is there already changes nothing."""
    context = caller.context
    name = context.redactor.identifier(edit.name)
    fields = edit.model_dump(exclude={"revision"}) | {
        "name": name,
        "where": stored_conditions(context, edit.where),
        "people": tuple(sorted(set(edit.people))),
    }
    with _editing:
        stored = {row.name: row for row in context.store.where(QueueRow)}
        last = stored.get(name)
        standing = last if last and not last.removed else None
        if standing and standing.model_dump(include=set(fields)) == fields:
            return standing
        if edit.revision == 0 and standing and edit.name != REST:
            raise Conflict("There is a queue of this name already. Change that one, or choose another name.")
        _require_unchanged(standing, edit.revision)
        others = sum(not row.removed and row.name != REST for row in stored.values())
        if not standing and edit.name != REST and others >= MAX_QUEUES:
            raise BadInput(f"There can be at most {MAX_QUEUES} queues. Remove one first.")
        row = QueueRow(**fields, revision=last.revision + 1 if last else 1)
        caller.audit("queue.save", [row.name])
        context.store.insert([row])
        return row


def remove(caller: Caller, name: str, revision: int | None) -> None:
    """Its tasks and people go to their other queues, or to the rest."""
    if name == REST:
        raise BadInput(f"The queue `{REST}` takes the tasks that no other does, and cannot be removed.")
    with _editing:
        last = caller.context.store.first(QueueRow, "name = {name:String}", name=name)
        if last is None:
            raise NotFound("There is no such queue. `casemill team queues` lists them.")
        if not last.removed:
            _require_unchanged(last, revision)
            caller.audit("queue.remove", [name])
            caller.context.store.insert(
                [last.model_copy(update={"removed": True, "revision": last.revision + 1})]
            )


def _require_unchanged(standing: QueueRow | None, revision: int | None) -> None:
    if revision not in (None, standing.revision if standing else 0):
        raise Conflict("This queue was changed or removed after you opened it, so nothing was saved.")
