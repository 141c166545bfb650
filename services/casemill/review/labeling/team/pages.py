"""The pages of labelers and anchors, and of queues."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from casemill.platform.web.addresses import came_from
from casemill.platform.web.auth import Curator
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.wording import refusing
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.team import anchors, queues
from casemill.review.labeling.team.backlog import statuses
from casemill.review.labeling.team.scores import scores
from casemill.traffic.redaction.public import sample_openings
from casemill_contracts.api.team import NewAnchor, QueueEdit, Risk, ScoreFilter

router = APIRouter(prefix="/labeling", include_in_schema=False)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


@router.get("/labelers")
def labelers(request: Request, wanted: Annotated[ScoreFilter, Query()], caller: Curator) -> Response:
    context = caller.context
    found = anchors.listed(context)
    listed = paged(request, found)
    return page(
        request,
        "labeling/labelers.html",
        wanted=wanted,
        versions=context.shared(Guidelines).listed(),
        scores=scores(context, wanted),
        anchors=listed,
        served=[anchor.label for anchor in found if anchor.state == "active"],
        openings=sample_openings(caller, (anchor.sample_id for anchor in listed)),
        settings=context.settings.labeling,
    )


@router.post("/anchors")
def add_anchor(wanted: Annotated[NewAnchor, Form()], request: Request, caller: Curator) -> Response:
    """It leads back to the list that it was picked from, since anchors are made several at a time."""
    anchors.add(caller, wanted)
    return see_other(came_from(request) or "/labeling/labelers")


@router.post("/anchors/{key}/retirement")
def retire_anchor(key: str, caller: Curator, void: Annotated[bool, Form()] = False) -> Response:
    anchors.retire(caller, key, void=void)
    return see_other("/labeling/labelers#anchors")


@router.get("/queues")
def queue_list(request: Request, caller: Curator, edit: str = "") -> Response:
    found = statuses(caller.context)
    return page(
        request,
        "labeling/queues.html",
        queues=found,
        edited=next((queue for queue in found if queue.name == edit), None),
        high_risk=caller.context.settings.labeling.high_risk,
    )


@router.post("/queues")
def save_queue(
    caller: Curator,
    name: Annotated[str, Form()],
    revision: Annotated[int, Form()],
    width: Annotated[float, Form(ge=1, le=50)],
    where: Annotated[str, Form()] = "",
    risk: Annotated[Risk, Form()] = "any",
    people: Annotated[str, Form()] = "",
) -> Response:
    with refusing():
        edit = QueueEdit(
            name=name,
            where=tuple(_lines(where)),
            risk=risk,
            people=tuple(_lines(re.sub("[,;，；、]", "\n", people))),
            width=width / 100,
            revision=revision,
        )
    queues.save(caller, edit)
    return see_other("/labeling/queues")


@router.post("/queues/{name}/removal")
def remove_queue(name: str, revision: Annotated[int, Form()], caller: Curator) -> Response:
    queues.remove(caller, name, revision)
    return see_other("/labeling/queues")
