"""The list of topics, and one topic with its examples."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from casemill.console.addresses import without_personal_query
from casemill.lib.formatting.measures import FORMATS
from casemill.platform.web.auth import Curator, Viewer, tenant_aware
from casemill.platform.web.pages import link, page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.scope import InView, scoped
from casemill.review.compare.public import topic_list
from casemill.traffic.assembly.public import match_of
from casemill.traffic.redaction.public import openings
from casemill.traffic.topics.public import Directory, merge_topic, rename_topic, update_topics
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.topics import Merging, Renaming, TopicList, TopicQuery
from casemill_contracts.conditions import equals
from casemill_contracts.dimensions import TOPIC

router = APIRouter(tags=["traffic"])

_EXAMPLES = 12


@router.get("/v1/topics")
@tenant_aware
def list_topics(query: Annotated[TopicQuery, Query()], caller: Viewer) -> TopicList:
    """The topics of the selected requests, with their share, trend, cost, bad feedback and pass rate."""
    return topic_list(caller, query)


@router.get("/topics", include_in_schema=False)
@tenant_aware
@scoped(since="7d")
def topics_page(
    request: Request, query: Annotated[TopicQuery, Query()], view: InView, caller: Viewer
) -> Response:
    if moved := without_personal_query(request, caller.context, query):
        return moved
    found = topic_list(caller, query)
    return page(
        request,
        "console/topics.html",
        query=query,
        found=found,
        topics=paged(request, found.topics),
        selected=query.query() | view.query,
        points=FORMATS["error_rate"].change,
    )


@router.post("/topics/update", include_in_schema=False)
def update(caller: Curator) -> Response:
    update_topics(caller)
    return see_other("/topics")


@router.get("/topics/{topic_id}", include_in_schema=False)
@tenant_aware
@scoped(since="7d")
def topic_page(
    request: Request, topic_id: str, selection: Annotated[Selection, Query()], view: InView, caller: Viewer
) -> Response:
    if moved := without_personal_query(request, caller.context, selection):
        return moved
    directory, selected = caller.context.once(Directory), selection.query() | view.query
    topic = directory.find(topic_id)
    if (standing := directory.standing_for(topic.topic_id)) != topic_id:
        return see_other(link(f"/topics/{standing}", **selected))
    found = topic_list(caller, TopicQuery(**dict(selection)))
    where = list(dict.fromkeys((*selection.where, equals(TOPIC, topic_id))))
    match = match_of(caller, selection.model_copy(update={"where": tuple(where)}))
    examples = caller.context.store.query(
        f"""SELECT trace_key, request_id FROM requests WHERE {match.condition}
        ORDER BY toDate(arrived_at) DESC, session_hash, started_at LIMIT 1 BY session_hash LIMIT {_EXAMPLES}""",
        **match.parameters,
    )
    others = (
        each for key, each in directory.topics.items() if directory.standing_for(key) == key != topic_id
    )
    return page(
        request,
        "console/topic.html",
        topic=topic,
        figures=next((each for each in found.topics if each.topic_id == topic_id), None),
        merged=[directory.topics[key] for key in topic.merged],
        others=sorted(others, key=lambda each: each.name.casefold()),
        examples=examples,
        openings=openings(caller, (each["trace_key"] for each in examples)),
        selected=selected,
        within=selected | {"where": where},
        points=FORMATS["error_rate"].change,
    )


@router.post("/topics/{topic_id}/name", include_in_schema=False)
def rename(topic_id: str, form: Annotated[Renaming, Form()], caller: Curator) -> Response:
    return see_other(f"/topics/{rename_topic(topic_id, form, caller).topic_id}")


@router.post("/topics/{topic_id}/merge", include_in_schema=False)
def merge(topic_id: str, form: Annotated[Merging, Form()], caller: Curator) -> Response:
    return see_other(f"/topics/{merge_topic(topic_id, form, caller).topic_id}")
