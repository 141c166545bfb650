"""The API for whoever leads the team: anchors, labelers' figures, queues, and tasks that wait for a second label."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.web.auth import Curator, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.labeling.team import anchors, queues, settling
from casemill.review.labeling.team.backlog import statuses
from casemill.review.labeling.team.scores import scores
from casemill_contracts.api.leases import Done
from casemill_contracts.api.team import (
    Anchor,
    LabelerScore,
    NewAnchor,
    QueueEdit,
    QueueFacts,
    QueueStatus,
    Retirement,
    ScoreFilter,
    Settled,
    SettlingOrder,
    UnsettledTask,
)

router = APIRouter(prefix="/v1", tags=["labeling"])


@router.get("/anchors")
def list_anchors(caller: Curator) -> JsonLines[Anchor]:
    """Every anchor, with its known answer and how often labelers gave that."""
    return JsonLines[Anchor](anchors.listed(caller.context))


@router.post("/anchors")
def add_anchor(wanted: NewAnchor, caller: Curator) -> Anchor:
    """Serve a task that has an accepted label to labelers again, hidden among the others."""
    return anchors.add(caller, wanted)


@router.post("/anchors/{key}/retirement")
def retire_anchor(key: str, caller: Curator, how: Retirement | None = None) -> Anchor:
    """Stop serving an anchor. The key is its task's id or its sample's."""
    return anchors.retire(caller, key, void=bool(how and how.void))


@router.get("/labelers")
def list_labelers(wanted: Annotated[ScoreFilter, Query()], caller: Curator) -> JsonLines[LabelerScore]:
    """Each labeler's accuracy on anchors, consistency on repeats and pace, with 95% intervals."""
    return JsonLines[LabelerScore](scores(caller.context, wanted))


@router.get("/queues")
def list_queues(caller: Viewer) -> JsonLines[QueueStatus]:
    """Each queue with its people, its backlog in hours, and the labels that its interval still needs."""
    return JsonLines[QueueStatus](statuses(caller.context))


@router.post("/queues")
def save_queue(edit: QueueEdit, caller: Curator) -> QueueFacts:
    """Make a queue, or replace the one of this name."""
    return QueueFacts(**dict(queues.save(caller, edit)))


@router.delete("/queues/{name}")
def remove_queue(name: str, caller: Curator, revision: int | None = None) -> Done:
    """Remove a queue. Its tasks and people go to their other queues, or to `rest`."""
    queues.remove(caller, name, revision)
    return Done()


@router.get("/unsettled-tasks")
def list_unsettled(caller: Curator) -> JsonLines[UnsettledTask]:
    """The tasks that wait for a second label, each with the reason and how many people could give it."""
    return JsonLines[UnsettledTask](settling.unsettled(caller.context))


@router.post("/settlements")
def settle_tasks(wanted: SettlingOrder, caller: Curator) -> Settled:
    """Accept the one label of each of these tasks, without a second."""
    return settling.settle(caller, wanted)
