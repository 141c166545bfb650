"""Rendering the console's pages. Everything is escaped, and no page holds inline script or style."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, PrefixLoader, StrictUndefined

from casemill.lib.formatting.money import dollars
from casemill.platform.service import Service
from casemill.platform.web.rich_text import TextRenderer, chips

MISSING = "–"


def _percent(share: float | None, digits: int = 1) -> str:
    return MISSING if share is None else f"{share:.{digits}%}"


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
    templates.filters |= {"percent": _percent, "number": _number, "moment": _moment, "dollars": dollars}
    templates.globals["link"] = link
    templates.globals["text_renderer"], templates.filters["chips"] = TextRenderer, chips
    return templates


def page(request: Request, template: str, /, status_code: int = 200, **values: Any) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    services: Sequence[Service] = request.app.state.services
    nav = [item for service in services for item in service.nav if caller and caller.may(*item.roles)]
    nav = [item for item in nav if item.tenant_aware or not (caller and caller.context.tenants)]
    nav.sort(key=lambda item: item.last)
    html = request.app.state.templates.get_template(template).render(
        caller=caller, nav=nav, path=request.url.path, **values
    )
    return HTMLResponse(html, status_code)


def see_other(path: str) -> RedirectResponse:
    """The answer to a form, so that reloading the next page does not send it again."""
    return RedirectResponse(path, status_code=303)
