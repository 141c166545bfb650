"""The page on which the guideline is edited, and its versions are read."""

from difflib import unified_diff
from itertools import pairwise
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from casemill.lib.errors import BadInput, NotFound
from casemill.platform.web.auth import Curator
from casemill.platform.web.pages import link, page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.wording import refusing
from casemill.review.labeling.guidelines import Guidelines
from casemill_contracts.api.team import Guideline, GuidelineEdit
from casemill_contracts.codes import listed_codes

router = APIRouter(prefix="/labeling", include_in_schema=False)


@router.get("/guideline")
def guideline_page(request: Request, caller: Curator, version: str = "", edit: bool = False) -> Response:
    """`version` is the one to read, or to start an edit from."""
    versions = caller.context.shared(Guidelines).listed()
    current = next(each for each in versions if each.current)
    shown = next((each for each in versions if each.version == version), None) if version else current
    if shown is None:
        raise NotFound("There is no such version of the guideline.")
    before = next((earlier for earlier, later in pairwise(versions) if later is shown), None)
    return page(
        request,
        "labeling/guideline.html",
        versions=paged(request, versions[::-1]),
        current=current,
        shown=shown,
        editing=edit,
        code_lines=_code_lines(shown),
        before=before,
        changes=_changes(before, shown) if before and before.text else [],
    )


@router.post("/guideline")
def save_guideline(
    caller: Curator,
    based_on: Annotated[str, Form()],
    text: Annotated[str, Form()],
    codes: Annotated[str, Form(max_length=200_000)] = "",
) -> Response:
    try:
        described = listed_codes(codes.splitlines())
    except ValueError as error:
        raise BadInput(f"Failure codes, {error}.") from None
    with refusing():
        edit = GuidelineEdit(based_on=based_on, text=text, codes=tuple(described), descriptions=described)
    saved = caller.context.shared(Guidelines).edit(caller, edit)
    return see_other(link("/labeling/guideline", version=saved.version))


def _code_lines(guideline: Guideline) -> list[str]:
    return [": ".join(filter(None, (code, guideline.descriptions.get(code)))) for code in guideline.codes]


def _changes(before: Guideline, after: Guideline) -> list[tuple[bool, str]]:
    """The lines that differ, each with whether it was added."""
    old, new = ([*each.text.splitlines(), *_code_lines(each)] for each in (before, after))
    lines = list(unified_diff(old, new, n=0))[2:]
    return [(line[0] == "+", line[1:]) for line in lines if line[0] != "@" and line[1:].strip()]
