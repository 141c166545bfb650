"""The one writer of tasks' states.

ClickHouse has no compare-and-set, so every change reads, decides and writes under one lock in the
console's process. Nothing is kept in memory, so a restart or an erasure leaves nothing stale.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from casemill.lib.errors import NotFound
from casemill.platform.stage import Context, Outcome
from casemill.platform.tables.data_quality import DataFault
from casemill.platform.web.auth import Caller
from casemill.review.labeling.guidelines import Guidelines, current_guideline
from casemill.review.labeling.planning import queue_samples
from casemill.review.labeling.tables import order, tasks
from casemill.review.labeling.tables.guidelines import GuidelineRow
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import ALL, TaskRow, TaskState, TransitionRow, task_id
from casemill.review.labeling.task import SYSTEM, Task
from casemill.review.labeling.team import hidden
from casemill.review.labeling.team.hidden_task import HiddenTask
from casemill.review.labeling.team.queues import TeamQueues
from casemill.review.labeling.withdrawing import withdraw_requests, withdraw_with_session
from casemill.traffic.redaction.public import SampleFacts, Withdrawal
from casemill_contracts.api.labels import Judgement, annotator_name
from casemill_contracts.api.leases import Leak
from casemill_contracts.events.labels import SampleWithdrawn


class TaskQueue:
    def __init__(self, context: Context) -> None:
        self._context, self._store, self._settings = context, context.store, context.settings.labeling
        self._lock = threading.RLock()
        self._swept = False

    def load(self, task_ids: Iterable[str]) -> dict[str, Task]:
        rows = {row.task_id: row for row in self._store.among(TaskRow, "task_id", task_ids)}
        states = {state.task_id: state for state in self._store.among(TaskState, "task_id", rows)}
        labels = defaultdict(list)
        for label in self._store.among(LabelRow, "task_id", rows):
            labels[label.task_id].append(label)
        now, guideline = self._context.now(), current_guideline(self._context).version
        return {key: Task(row, states.get(key), labels[key], now, guideline) for key, row in rows.items()}

    def get(self, key: str) -> Task:
        """A task by its own id, or by that of its sample or output. A hidden task has only its own."""
        for task in self.load([key, task_id(key)]).values():
            return task
        if copy := hidden.opened(self._context, hidden.by_id(self._store, key)):
            return copy
        raise NotFound("There is no such task. `casemill tasks list` shows them.")

    @contextmanager
    def changing(self, action: str, key: str) -> Iterator[Task]:
        with self._lock:
            task = self.get(key)
            yield task
            self._commit(action, [task])

    @contextmanager
    def changing_several(self, action: str, keys: Sequence[str]) -> Iterator[list[Task]]:
        """Tasks by their own ids or their subjects'. If one is unknown, none is changed."""
        with self._lock:
            found = self.load([*keys, *map(task_id, keys)])
            for number, key in enumerate(keys, 1):
                if key not in found and task_id(key) not in found:
                    raise NotFound(
                        f"Id number {number} does not belong to any task. `casemill tasks list` shows them."
                    )
            yield list(found.values())
            self._commit(action, found.values())

    @contextmanager
    def changing_all(self, action: str, subject_ids: Iterable[str]) -> Iterator[dict[str, Task]]:
        """Tasks by their subjects. A sample that was never queued for people gets its task now."""
        reasons = dict.fromkeys(subject_ids, action)
        with self._lock:
            if (created := queue_samples(self._context, reasons)).rows:
                self._context.pipeline.commit("labeling", created)
            found = self.load(map(task_id, reasons)).values()
            yield {task.row.subject_id: task for task in found}
            self._commit(action, found)

    def _commit(self, action: str, changed: Iterable[Task]) -> None:
        outcome = Outcome()
        for task in changed:
            outcome.extend(task.outcome())
        if outcome.rows:
            self._context.pipeline.commit(f"labeling.{action}", outcome)
        if outcome.events:
            # Again, because a quick consumer read the task before its state was written.
            self._context.pipeline.commit(f"labeling.{action}", Outcome(events=outcome.events))
        if not self._swept:  # a crash, or the upgrade from format 1, can leave such tasks
            self._close_withdrawn(action)

    def _close_withdrawn(self, action: str, announce: Mapping[str, str] = {}) -> None:
        """Reject the tasks of withdrawn samples and of their replay outputs, and tell later services."""
        self._swept = True
        rows = tasks.withdrawn_but_open(self._store)
        requests = {row.sample_id: row.request_id for row in rows} | dict(announce)
        events = [
            SampleWithdrawn(sample_id=sample, request_id=request) for sample, request in requests.items()
        ]
        if events:
            self._context.pipeline.commit(f"labeling.{action}", Outcome(events=[*events]))
            flaggers = {row.sample_id: row.by for row in self._store.among(Withdrawal, "sample_id", requests)}
            found = self.load(row.task_id for row in rows).values()
            for task in found:
                task.withdraw(flaggers.get(task.row.sample_id, SYSTEM))
            self._commit(action, found)

    def held(self, caller: Caller, annotator: str) -> Task | None:
        store, now = caller.context.store, self._context.now()
        row = tasks.held_by(store, annotator, now)
        task = self.get(row.task_id) if row else None
        return task if task and task.state.holder == annotator else None

    def lease(self, caller: Caller, annotator: str) -> Task | None:
        """The task that the annotator holds, or else the next one of their queues. Asking twice takes only one."""
        with self._lock:
            if task := self.held(caller, annotator):
                return task
            among = TeamQueues(self._context).served_to(annotator)
            row = order.next_for(caller.context.store, annotator, self._context.now(), among)
            if row is None:  # then no hidden task either, since it would stand out
                return None
            due = hidden.HiddenSchedule(caller.context, annotator, among).due()
            task = hidden.opened(self._context, due) or self.get(row.task_id)
            task.lease(annotator, self._settings.lease)
            if among is not ALL:
                task.mark_by_queue()
            self._commit("lease", [task])
            return task

    def has_next(self, caller: Caller, annotator: str) -> bool:
        among = TeamQueues(self._context).served_to(annotator)
        return order.next_for(caller.context.store, annotator, self._context.now(), among) is not None

    def left_for(self, caller: Caller, annotator: str) -> int:
        return hidden.HiddenSchedule(
            caller.context, annotator, TeamQueues(self._context).served_to(annotator)
        ).left()

    def flag(self, caller: Caller, key: str, actor: str, leak: Leak) -> list[str]:
        """Withdraw the sample behind a task, or one that has no task yet. Returns the others of its session."""
        with self._lock:
            known = self._store.first(TaskRow, "task_id = {key:String}", key=key)
            copy = None if known else hidden.by_id(self._store, key)
            subject_id = known.subject_id if known else copy.sample_id if copy else key
            with self.changing_all("flag", [subject_id]) as found:
                task = found.get(subject_id)
                if task is None and not self._store.among(Withdrawal, "sample_id", [key]):
                    raise NotFound("There is no such sample or task.")
                sample_id = task.row.sample_id if task else key
                withdrawn = withdraw_with_session(self._context, sample_id, actor, self._context.now())
                caller.audit("sample.withdraw", withdrawn or [subject_id])
                if task:
                    task.flag(actor, leak)
            self._close_withdrawn("flag", withdrawn)
        return sorted(withdrawn.keys() - {sample_id})

    def flag_requests(self, caller: Caller, requests: Sequence[SampleFacts], actor: str, leak: Leak) -> None:
        """Like `flag`, for requests that need not be samples."""
        now, ids = self._context.now(), [request.sample_id for request in requests]
        with self._lock:
            with self.changing_all("flag", ids) as found:
                withdrawn = withdraw_requests(self._context, requests, actor, now)
                caller.audit("sample.withdraw", withdrawn)
                for task in found.values():
                    task.flag(actor, leak)
                self._store.insert(
                    DataFault(kind="privacy_flag", subject=each.sample_id, reason=leak, app=each.app, at=now)
                    for each in requests
                    if each.sample_id not in found
                )
            self._close_withdrawn("flag", withdrawn)

    def grant(self, caller: Caller, lease_id: str) -> TransitionRow | None:
        """The transition that granted a lease, whether or not it has ended since."""
        key, _, version = lease_id.partition(".")
        condition = "task_id = {key:String} AND toString(version) = {version:String} AND reason = 'leased'"
        store = caller.context.store
        if (found := store.first(TransitionRow, condition, key=key, version=version)) or not key:
            return found
        steps = copy.transitions if (copy := hidden.by_id(store, key)) else ()
        return next((each for each in steps if (str(each.version), each.reason) == (version, "leased")), None)

    def guideline_of(self, caller: Caller, lease_id: str) -> GuidelineRow:
        """A lease keeps the guideline under which it was granted."""
        guidelines, grant = self._context.shared(Guidelines), self.grant(caller, lease_id)
        return guidelines.named(grant.guideline_version) if grant else guidelines.current

    def history(self, task: Task) -> list[TransitionRow]:
        row = task.row
        created = TransitionRow(
            **row.model_dump(), version=0, state="created", actor=SYSTEM, at=row.created_at
        )
        if isinstance(task, HiddenTask):
            return [created, *task.transitions]
        unwritten = [each for each in task.outcome().rows if isinstance(each, TransitionRow)]  # an expiry
        stored = self._store.among(TransitionRow, "task_id", [row.task_id])
        by_version = {each.version: each for each in (created, *unwritten, *stored)}
        return [by_version[version] for version in sorted(by_version)]

    def cleaned(self, judgement: Judgement) -> Judgement:
        """The judgement as it may be stored. This can be slow, so do it before taking the lock."""
        self._context.shared(Guidelines).require_codes(judgement)
        if not (judgement.corrected_answer or judgement.note or judgement.checks):
            return judgement
        # A code is the guideline's word, though alone it can look like a name.
        redacted = self._context.redactor.model(judgement.model_copy(update={"codes": ()}), deep=True)
        return redacted.model_copy(update={"label": judgement.label, "codes": judgement.codes})


def annotator_of(caller: Caller) -> str:
    return annotator_name(caller.name)
