"""The story of any id, as an API and as a page."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response

from casemill.console.hashes import by_hash
from casemill.console.story import story
from casemill.lib.errors import NotFound
from casemill.platform.stage import Context
from casemill.platform.tables.lineage import LineageRow
from casemill.platform.web.auth import Viewer
from casemill.platform.web.pages import page
from casemill.platform.web.responses import JsonLines
from casemill.review.curation.public import alias_history
from casemill_contracts.api.lineage import LineageEntry

router = APIRouter(tags=["lineage"])

_HAVE_PAGES = ("sample", "case", "snapshot", "run", "report")
_UNKNOWN = "Nothing has that id. Ids are shown by `casemill requests list`, `samples list` and the console."


def _story(context: Context, id_: str) -> list[LineageRow]:
    if not (id_ := id_.strip()):
        return []
    stories = (story(context.store, each) for each in _meanings(context, id_))
    return next(filter(None, stories), [])


def _meanings(context: Context, id_: str) -> Iterator[str]:
    yield id_
    yield context.key.pseudonym(id_)  # an id that holds personal data is stored as its keyed hash
    yield from (move.snapshot_id for move in alias_history(context.store, id_)[-1:])
    yield from (by_hash(context.store, id_) or ())[:1]


@router.get("/v1/lineage")
def lineage(id: str, caller: Viewer) -> JsonLines[LineageEntry]:
    """All that an id came from and led to, oldest first."""
    if not (rows := _story(caller.context, id)):
        raise NotFound(_UNKNOWN)
    return JsonLines[LineageEntry](rows)


@router.get("/lineage", include_in_schema=False)
def lineage_page(request: Request, caller: Viewer, id: str = "") -> Response:
    """A stage for each step and kind of thing, and in it a line for each thing with all of its sources."""
    stages: dict[tuple[str, str], dict[tuple[str, str], list[LineageRow]]] = {}
    own_page = None
    for row in _story(caller.context, id):
        stages.setdefault((row.step, row.made_kind), {}).setdefault((row.made_id, row.note), []).append(row)
        if row.made_id == id.strip() and row.made_kind in _HAVE_PAGES:
            own_page = row.made_kind
    lines = [list(stage.values()) for stage in stages.values()]
    return page(request, "console/lineage.html", id=id.strip(), stages=lines, own_page=own_page)
