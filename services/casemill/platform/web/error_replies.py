"""What an error becomes: JSON for a program, and for a person the form that they sent, or a page."""

import logging
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from casemill.lib.errors import CasemillError, explain
from casemill.platform.web.addresses import asked, came_from, path_of
from casemill.platform.web.pages import menu_for, page, see_other
from casemill.platform.web.paths import FOR_PROGRAMS
from casemill.platform.web.refused_forms import back_to_form, refusal_of
from casemill.platform.web.wording import Problem, plain, problems_in

log = logging.getLogger(__name__)

_NO_PAGE = "There is no page at this address."


async def error_reply(request: Request, error: Exception) -> Response:
    for_program = request.url.path.startswith(FOR_PROGRAMS)
    match error:
        case CasemillError():
            status, message, problems = error.status, str(error), problems_in(error)
        case RequestValidationError():
            message = explain({**each, "loc": each["loc"][1:]} for each in error.errors())
            status, problems = 400, problems_in(error)
        case HTTPException():
            status, message = error.status_code, error.detail
            problems = [Problem(_NO_PAGE if status in (404, 405) else plain(message))]
        case _:
            status, message = 500, f"Casemill failed ({type(error).__name__}). The server's log says where."
            problems = [Problem(message)]
    if isinstance(error, CasemillError) and status >= 500:
        log.warning("%s %s: %s", request.method, _declared_path(request), error)
    if for_program:
        if came_from(request):  # a page's script sent it, and shows the answer
            message = " ".join(problem.worded() for problem in problems)
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}.get(status)
        return JSONResponse({"error": message}, status, headers)
    if status == 401:
        return see_other(f"/signin?{urlencode({'next': _wanted(request)})}")
    if status == 403 and request.url.path == "/" and (home := menu_for(request).home):
        return see_other(home)
    if _may_return(request, error, status):
        request.state.refusal = refusal = await refusal_of(request, problems)
        if form := await back_to_form(request, refusal, status):
            return form
        if request.method != "GET":
            return await run_in_threadpool(page, request, "web/error.html", status, status=status, message="")
        del request.state.refusal
    message = " ".join(problem.worded() for problem in problems)
    return await run_in_threadpool(page, request, "web/error.html", status, status=status, message=message)


def _declared_path(request: Request) -> str:
    """The real one can hold a user's id. A request that is passed to another console was never routed here."""
    route = request.scope.get("route") or request.app.state.routes.find(request.method, request.scope["path"])
    return route.path if route else "(another path)"


def _may_return(request: Request, error: Exception, status: int) -> bool:
    """A POST needs a caller, or another site could put its own words into a form.

    A GET may be refused before its caller is known, and returns only to the page of ours that sent it.
    """
    if hasattr(request.state, "refusal") or not isinstance(error, CasemillError | RequestValidationError):
        return False
    if request.method == "GET":
        return status == 400
    return request.method == "POST" and hasattr(request.state, "caller")


def _wanted(request: Request) -> str:
    """Where to go on to, once signed in."""
    if request.method != "GET":
        return came_from(request) or "/"
    query = str(asked(request))
    return path_of(request) + (f"?{query}" if query else "")
