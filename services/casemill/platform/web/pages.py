"""Rendering the console's pages. Everything is escaped, and no page holds inline script or style."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from typing import Any, ClassVar
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, PrefixLoader, StrictUndefined

from casemill.lib.formatting.feedback import feedback_words
from casemill.lib.formatting.money import dollars
from casemill.lib.formatting.shares import percent
from casemill.lib.formatting.steps import took
from casemill.platform.service import NavItem, Service
from casemill.platform.web.addresses import came_from, here, path_of, query_of
from casemill.platform.web.auth import Caller
from casemill.platform.web.closed_links import only_what_is_open
from casemill.platform.web.issued import ISSUED_COOKIE, Issued, just_issued
from casemill.platform.web.menu import Menu, menu_of
from casemill.platform.web.naming import named, naming
from casemill.platform.web.paging import paged
from casemill.platform.web.refused_forms import filled_in
from casemill.platform.web.rich_text import TextRenderer, chips
from casemill.platform.web.routing import Routes
from casemill.platform.web.scope import RANGES, ApplicationNames, View
from casemill.platform.web.wording import plain
from casemill_contracts.api.assembly import Selection
from casemill_contracts.conditions import equals, of_slice

MISSING = "–"


def _number(value: float | None, digits: int = 0) -> str:
    return MISSING if value is None else f"{value:,.{digits}f}"


def _moment(value: datetime | None) -> str:
    return MISSING if value is None else f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def link(path: str, /, **parameters: Any) -> str:
    """An address. A list repeats its parameter, and one that is None or empty is left out."""
    given = {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in parameters.items()
        if value not in (None, "")
    }
    query = urlencode(given, doseq=True, safe=":*")
    return f"{path}?{query}" if query else path


def folders(services: Sequence[Service], kind: str) -> dict[str, str]:
    """The `templates` or `static` folder of each service that has one, and as `web` the frame's."""
    packages = {"web": "casemill.platform.web"} | {service.name: service.package for service in services}
    found = {name: files(package) / kind for name, package in packages.items()}
    return {name: str(folder) for name, folder in found.items() if folder.is_dir()}


def environment(services: Sequence[Service]) -> Environment:
    """Templates are named for their service: `drift/index.html` is in drift's `templates` folder."""
    loaders = {name: FileSystemLoader(folder) for name, folder in folders(services, "templates").items()}
    templates = Environment(
        loader=PrefixLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "number": _number, "moment": _moment, "dollars": dollars}
    templates.globals |= {
        "link": link,
        "equals": equals,
        "of_slice": of_slice,
        "feedback_words": feedback_words,
    }
    templates.globals["text_renderer"], templates.filters["chips"] = TextRenderer, chips
    templates.filters |= {"plain": plain, "took": took, "named": named}
    return templates


@dataclass(frozen=True)
class Frame:
    """What base.html draws around every page."""

    menu: Menu
    path: str
    query: list[tuple[str, str]]
    address: str | None
    """What the browser's address should be, where it may be something else."""
    searchable: bool
    view: View | None
    applications: Sequence[str]
    issued: Issued | None
    ranges: ClassVar = RANGES

    def address_of(self, tab: NavItem) -> str:
        """Tabs that show the same selection hand it on."""
        if not (tab.selects and self.view and self.menu.current and self.menu.current.selects):
            return tab.path
        return f"{tab.path}?{urlencode([pair for pair in self.query if pair[0] in Selection.model_fields])}"


def menu_for(request: Request) -> Menu:
    return menu_of(request.app.state.services, request.url.path, partial(_is_open, request, "GET"))


def _is_open(request: Request, method: str, address: str) -> bool:
    routes: Routes = request.app.state.routes
    return routes.open_to(getattr(request.state, "caller", None), method, address)


def _frame(request: Request, caller: Caller | None, failed: bool) -> Frame:
    view: View | None = None if failed else getattr(request.state, "view", None)
    if view:
        view.check()
    names = caller.context.shared(ApplicationNames).within(caller.context) if caller and view else ()
    moved = view or (hasattr(request.state, "refusal") and not failed)
    # The browser cannot go back to the answer to a POST, so that takes the address of its form.
    address = here(request) if moved else came_from(request) if request.method == "POST" else None
    search = request.app.state.routes.find("GET", "/search")
    return Frame(
        menu=menu_for(request),
        path=path_of(request),
        query=query_of(request),
        address=address,
        searchable=bool(search and search.admits(caller)),
        view=view,
        applications=names,
        issued=just_issued(request, caller),
    )


def page(request: Request, template: str, /, status_code: int = 200, **values: Any) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    frame = _frame(request, caller, template == "web/error.html")
    helpers = {"here": partial(here, request), "paged": partial(paged, request), "path": request.url.path}
    with naming(caller and caller.context):
        html = request.app.state.templates.get_template(template).render(
            helpers | values, caller=caller, frame=frame
        )
    html = only_what_is_open(html, frame.path, partial(_is_open, request))
    if refusal := getattr(request.state, "refusal", None):
        html = filled_in(html, frame.path, refusal)
    response = HTMLResponse(html, status_code)
    if frame.issued:
        response.delete_cookie(ISSUED_COOKIE)
    return response


def see_other(path: str) -> RedirectResponse:
    """The answer to a form, so that reloading the next page does not send it again."""
    return RedirectResponse(path, status_code=303)
