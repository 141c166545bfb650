from datetime import UTC, datetime

import pytest

from casemill.lib.key import Key
from casemill.platform.settings.labeling import LabelingSettings
from casemill.review.labeling.planning import labels_needed
from casemill.review.labeling.tables.tasks import TaskRow
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.labels import Judgement

NOW = datetime(2026, 1, 1, tzinfo=UTC)
JUDGEMENTS = {
    "pass": Judgement(label="pass"),
    "fail": Judgement(label="fail"),
    "tone": Judgement(label="fail", codes=["tone"], corrected_answer="Sorry."),
    "critical": Judgement(label="fail", critical=True),
}


@pytest.mark.parametrize(
    ("needed", "labels", "expected"),
    [
        (1, "pass", ("accepted", "single", 0)),
        (2, "pass", ("submitted", "single", 0)),
        (2, "fail tone", ("accepted", "agreed", 1)),
        (1, "pass fail", ("review_required", "disputed", 0)),
        (2, "fail critical", ("review_required", "disputed", 0)),
        (2, "pass fail fail", ("accepted", "adjudicated", 1)),
        (2, "pass critical fail", ("accepted", "adjudicated", 2)),
        (2, "pass pass fail fail fail", ("accepted", "adjudicated", 2)),
        (1, "model:pass", ("accepted", "single", 0)),
        (2, "model:pass model:pass", ("submitted", "single", 0)),
        (1, "model:pass model:fail", ("submitted", "single", 0)),
        (2, "model:pass pass", ("submitted", "single", 1)),
        (1, "rule:pass fail", ("accepted", "single", 1)),
        (2, "simulated:pass simulated:pass", ("accepted", "agreed", 0)),
        (2, "simulated:pass simulated:pass fail", ("submitted", "single", 2)),
    ],
)
def test_the_label_that_stands_is_the_majoritys_within_the_best_source(needed, labels, expected):
    task = Task(TaskRow(task_id="t", sample_id="s", labels_needed=needed, created_at=NOW), None, [], NOW, "1")

    for turn, word in enumerate(labels.split()):
        source, _, name = word.rpartition(":")
        task.submit(Submission(str(turn), JUDGEMENTS[name], source or "human"), "imported")

    (standing,) = (label for label in task.labels if label.label_id == task.state.label_id)
    assert (task.state.state, task.state.agreement, int(standing.annotator)) == expected


def test_the_set_share_and_every_high_risk_sample_need_two_labels():
    settings, key = LabelingSettings(double_share=0.2), Key(b"k" * 32)

    doubled = sum(labels_needed(f"smp_{n}", ["retry"], settings, key) == 2 for n in range(5000))

    assert doubled == pytest.approx(1000, abs=90)
    assert {labels_needed(f"smp_{n}", ["retry", "safety_block"], settings, key) for n in range(50)} == {2}
