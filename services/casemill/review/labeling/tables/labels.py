"""Labels, and which one of them stands for each sample.

A sample counts in the quality estimate from its first label on. While it waits for a second blind
label, or for a third person to decide a disagreement, it counts by that first one. Leaving it out
would bias the estimate, because the samples that people disagree on are not typical ones.
Curation and replay grading take a label only once it is accepted.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import SAMPLE_DAYS, TEXT_FREE_DAYS, Retention, Row, Table
from casemill.review.labeling.tables.tasks import SHOWABLE, TaskState, task_id
from casemill.traffic.redaction.public import KEPT
from casemill_contracts.api.labels import Label, LabelSource, TaskAgreement

PROGRAMS = ("model", "rule")
"""The sources that are not people."""


class LabelRow(Row, Label):
    """One judgement by one annotator. It never changes: a correction is a new revision."""

    table = Table(
        "labels",
        owner="labeling",
        order_by="task_id, label_id",
        retention=(
            Retention(TEXT_FREE_DAYS, "at"),
            Retention(SAMPLE_DAYS, "at", ("corrected_answer", "note", "checks")),
        ),
        erase_by=("sample_id", "case_id"),
    )
    amends: bool = False
    """Its annotator corrected a slip with it, at once and still blind."""


COUNTED_LABELS = """
    SELECT l.sample_id AS sample_id, l.label_id AS label_id, l.label = 'pass' AS passed,
           l.codes AS codes, l.critical AS critical, l.source AS source, s.state = 'accepted' AS accepted
    FROM task_states AS s JOIN labels AS l ON l.label_id = s.label_id
    WHERE l.output_id = ''
"""
"""SQL for the quality estimate: one text-free row for each labelled sample, waiting or accepted."""


class Accepted(NamedTuple):
    label: LabelRow
    agreement: TaskAgreement


def accepted_labels(store: Store, subject_ids: Iterable[str]) -> dict[str, Accepted]:
    """The final label of those samples that have one. Withdrawn samples have none."""
    subjects = {task_id(subject): subject for subject in subject_ids}
    states = {s.label_id: s for s in store.among(TaskState, "task_id", subjects) if s.state == "accepted"}
    return {
        subjects[label.task_id]: Accepted(label, states[label.label_id].agreement)
        for label in store.among(LabelRow, "task_id", subjects)
        if label.label_id in states
    }


def output_grades(store: Store, output_ids: Iterable[str]) -> dict[str, LabelRow]:
    """The final label of those replay outputs that have one."""
    return {output: found.label for output, found in accepted_labels(store, output_ids).items()}


class CurrentLabel(LabelRow):
    accepted: bool
    """Whether this is the label that its task was accepted with."""


def current_labels(store: Store, condition: str, **parameters: Any) -> Iterator[CurrentLabel]:
    """Each annotator's latest revision, on every task that may be shown."""
    sql = f"""
        SELECT *, label_id IN (SELECT label_id FROM task_states WHERE state = 'accepted') AS accepted
        FROM labels WHERE {SHOWABLE} AND {condition} ORDER BY task_id, turn, revision DESC LIMIT 1 BY task_id, turn
    """
    return store.stream(CurrentLabel, sql, **parameters)


class Rating(BaseModel):
    """The text-free part of a label."""

    task_id: str
    annotator: str
    source: LabelSource
    label: Literal["pass", "fail"]
    critical: bool
    codes: tuple[str, ...]


BLIND = "((revision = 1 OR amends) AND NOT deciding)"
"""The condition on labels that were given without sight of the others."""


def blind_ratings(store: Store, guideline_version: str | None) -> list[Rating]:
    """Labels as given without sight of the others, slips corrected, in the order of their turns."""
    sql = f"""
        SELECT {", ".join(Rating.model_fields)} FROM labels
        WHERE {BLIND} AND has([guideline_version, ''], {{version:String}})
            AND {KEPT} AND task_id NOT IN (SELECT task_id FROM task_states WHERE resting = 'rejected')
        ORDER BY task_id, turn, revision DESC LIMIT 1 BY task_id, turn
    """
    return store.select(Rating, sql, version=guideline_version or "")
