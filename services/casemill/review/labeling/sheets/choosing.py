"""Which tasks and labels an export has, and what leaving out the others does to the quality estimate."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.review.labeling.random_order import Drawn, ahead_of_turn, gaps_in, reached
from casemill.review.labeling.tables import labels, order, tasks
from casemill.review.labeling.tables.drawn import draws_beside
from casemill.review.labeling.tables.tasks import SHOWABLE, TaskCondition, TaskRow
from casemill.review.labeling.team.queues import TeamQueues
from casemill.traffic.assembly.public import matching
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.label_files import ExportedLabel, LabelExport, OutOfOrder, TaskChoice, TaskPlan


class ChosenTasks(NamedTuple):
    tasks: list[TaskRow]
    """In the order of the queue."""
    waiting: int
    filtered: bool


def chosen_tasks(caller: Caller, wanted: TaskChoice) -> ChosenTasks:
    store = caller.context.store
    chosen = waiting = order.waiting(store)
    filters = [TaskCondition(*_selected(caller, wanted))] if wanted.query() else []
    if wanted.annotator:
        filters.append(
            tasks.unseen_by(wanted.annotator, TeamQueues(caller.context).served_to(wanted.annotator))
        )
    for among in filters:
        rows = store.query(f"SELECT task_id FROM tasks WHERE {among.sql}", **among.parameters)
        ids = {row["task_id"] for row in rows}
        chosen = [task for task in chosen if task.task_id in ids]
    return ChosenTasks(chosen[: wanted.limit], len(waiting), len(chosen) < len(waiting))


def chosen_labels(caller: Caller, wanted: LabelExport) -> Iterator[ExportedLabel]:
    condition, parameters = _selected(caller, wanted)
    return (
        ExportedLabel.model_validate(dict(label, sample_id=label.output_id or label.sample_id))
        for label in labels.current_labels(caller.context.store, condition, **parameters)
        if label.accepted or not wanted.accepted
    )


def count_labels(caller: Caller, selection: Selection) -> int:
    condition, parameters = _selected(caller, selection)
    sql = f"SELECT uniqExact(task_id, turn) FROM labels WHERE {SHOWABLE} AND {condition}"
    return int(caller.context.store.scalar(sql, **parameters))


def _selected(caller: Caller, selection: Selection) -> tuple[str, dict[str, Any]]:
    """Without a filter, also the outputs of written cases, which have no request."""
    if not selection.query():
        return "1", {}
    condition, parameters = matching(caller, selection)
    return f"sample_id IN (SELECT sample_id FROM requests WHERE {condition})", parameters


def plan_of(store: Store, chosen: ChosenTasks) -> TaskPlan:
    """Which draws count follows from which have labels, never from what they say, so it is known beforehand."""
    samples = {task.sample_id for task in chosen.tasks if not task.output_id}
    draws = draws_beside(store, samples)
    labelled = [draw._replace(passed=True) if draw.sample_id in samples else draw for draw in draws]
    before, after = _disorder(draws), _disorder(labelled)
    added = OutOfOrder(gaps=max(after.gaps - before.gaps, 0), ahead=max(after.ahead - before.ahead, 0))
    # A filter such as `error=*` takes whole strata, so it passes over nothing and still misses most traffic.
    missed = {draw.stratum for draw in draws} - {draw.stratum for draw in labelled if draw.passed is not None}
    return TaskPlan(
        tasks=len(chosen.tasks),
        waiting=chosen.waiting,
        out_of_order=added,
        unlabelled_strata=len(missed) if chosen.filtered else 0,
    )


def _disorder(draws: Sequence[Drawn]) -> OutOfOrder:
    worked = reached(draws)
    return OutOfOrder(gaps=sum(map(gaps_in, worked.values())), ahead=len(ahead_of_turn(draws, worked)))
