"""New tasks: their place in the queue, and how many labels they need."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from casemill.lib.key import Key
from casemill.platform.settings.labeling import LabelingSettings
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.review.labeling.guidelines import current_guideline
from casemill.review.labeling.tables.outputs import BlindOutput
from casemill.review.labeling.tables.tasks import TaskRow, TaskState, sample_facts, task_id
from casemill.review.sampling.public import DrawRow

FOR_PEOPLE = ("estimate", "targeted", "manual")
FIRST = -1.0


def labels_needed(subject_id: str, signals: Collection[str], settings: LabelingSettings, key: Key) -> int:
    """The double share is picked by a hash of its own, so it is unrelated to the draw and to the label."""
    chance = int(key.digest("double label", subject_id), 16) / 16**32
    return 2 if chance < settings.double_share or set(signals) & set(settings.high_risk) else 1


def position(draws: Sequence[DrawRow]) -> float:
    """The first draw decides: a later one must not pull a task out of its stratum's random order."""
    for_people = (draw for draw in draws if draw.purpose in FOR_PEOPLE)
    first = min(for_people, key=lambda draw: draw.drawn_at, default=None)
    return first.position if first and first.purpose == "estimate" else FIRST


def queue_samples(context: Context, reasons: dict[str, str]) -> Outcome:
    """Tasks for the samples that have none yet. `reasons` says why each is wanted.

    Settings apply to new tasks only. A later draw that shows a high risk asks for a second label, unless
    the task is accepted by then.
    """
    store, settings = context.store, context.settings.labeling
    known = {task.task_id: task for task in store.among(TaskRow, "task_id", map(task_id, reasons))}
    accepted = {s.task_id for s in store.among(TaskState, "task_id", known) if s.resting == "accepted"}
    draws = defaultdict(list)
    for draw in store.among(DrawRow, "sample_id", reasons):
        draws[draw.sample_id].append(draw)
    outcome = Outcome()
    for facts in sample_facts(store, reasons):
        sample_id = facts["sample_id"]
        signals = [signal for draw in draws[sample_id] for signal in draw.signals]
        task = known.get(task_id(sample_id))
        if task is None:
            task = TaskRow(
                **facts,
                task_id=task_id(sample_id),
                reason=reasons[sample_id],
                position=position(draws[sample_id]),
                labels_needed=labels_needed(sample_id, signals, settings, context.key),
                guideline_version=current_guideline(context).version,
                created_at=context.now(),
            )
            outcome.rows.append(task)
        else:
            later = {s for draw in draws[sample_id] if draw.drawn_at > task.created_at for s in draw.signals}
            if task.labels_needed == 1 and task.task_id not in accepted and later & set(settings.high_risk):
                facts["labels_needed"] = 2
            if (changed := task.model_copy(update=facts)) != task:  # late spans can bring a tenant and an id
                outcome.rows.append(changed)
        outcome.links.append(_link(task, Ref("sample", sample_id)))
    return outcome


def queue_outputs(context: Context, output_ids: Collection[str]) -> Outcome:
    store, settings = context.store, context.settings.labeling
    known = {task.task_id for task in store.among(TaskRow, "task_id", map(task_id, output_ids))}
    outcome = Outcome()
    for output in store.among(BlindOutput, "output_id", output_ids):
        task = TaskRow(
            **output.model_dump(include={"output_id", "sample_id", "request_id", "case_id", "tenant"}),
            task_id=task_id(output.output_id),
            reason="replay",
            # Among themselves in the order of their hashes, so that the order does not tell the side.
            position=FIRST + int(context.key.digest("output order", output.output_id), 16) / 16**32,
            labels_needed=labels_needed(output.output_id, (), settings, context.key),
            guideline_version=current_guideline(context).version,
            created_at=context.now(),
        )
        outcome.rows += [task] if task.task_id not in known else []
        outcome.links.append(_link(task, Ref("output", output.output_id)))
    return outcome


def _link(task: TaskRow, source: Ref) -> Link:
    return Link(Ref("task", task.task_id), source, task.request_id, task.sample_id, case_id=task.case_id)
