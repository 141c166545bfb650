"""The API for those who run the queue: its tasks, guidelines and agreement."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.web.auth import Curator, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.labeling.agreement import agreement
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.tables import labels, tasks
from casemill_contracts.api.tasks import TaskFilter, TaskSummary
from casemill_contracts.api.team import AnnotatorAgreement, Guideline, GuidelineEdit

router = APIRouter(prefix="/v1", tags=["labeling"])


@router.get("/labels/agreement")
def label_agreement(caller: Viewer, guideline_version: str | None = None) -> JsonLines[AnnotatorAgreement]:
    """Kappas with 95% intervals, for each source and field, and for each pair of annotators."""
    return JsonLines[AnnotatorAgreement](
        agreement(labels.blind_ratings(caller.context.store, guideline_version))
    )


@router.get("/guidelines")
def list_guidelines(caller: Viewer) -> JsonLines[Guideline]:
    """Every version of the guideline with its text and failure codes, the oldest first."""
    return JsonLines[Guideline](caller.context.shared(Guidelines).listed())


@router.post("/guidelines")
def edit_guideline(edit: GuidelineEdit, caller: Curator) -> Guideline:
    """Put a new version of the guideline in force. Work that is open keeps the version that it began under."""
    return Guideline(**dict(caller.context.shared(Guidelines).edit(caller, edit)), current=True)


@router.get("/tasks")
def list_tasks(wanted: Annotated[TaskFilter, Query()], caller: Viewer) -> JsonLines[TaskSummary]:
    """Tasks without their text: the picked ones, and then the rest in their random order."""
    return JsonLines[TaskSummary](
        tasks.summaries(caller.context.store, caller.context.now(), [wanted.state] if wanted.state else [])
    )
