"""The addresses of the console's own pages."""

import re
from urllib.parse import urlencode, urlsplit

from fastapi import Request
from starlette.datastructures import QueryParams

PAGE_PARAMETER = re.compile(r"([a-z0-9_]+_)?page")
"""Says which page of a list is shown. Any page of the console takes these."""


def asked(request: Request) -> QueryParams:
    """The query as it was sent, which a scoped page's route does not see."""
    query: QueryParams = getattr(request.state, "asked", request.query_params)
    return query


def query_of(request: Request) -> list[tuple[str, str]]:
    """All that says what the page shows, including a time range that the person chose earlier."""
    view = getattr(request.state, "view", None)
    chosen = view.query if view else {}
    names = view.names if view else ()
    return [*chosen.items(), *(pair for pair in asked(request).multi_items() if pair[0] not in names)]


def here(request: Request, **changes: object) -> str:
    """This page's address with some parameters changed. None removes one, and a new filter starts on page 1."""
    turning = all(map(PAGE_PARAMETER.fullmatch, changes))
    kept = [
        (name, value)
        for name, value in query_of(request)
        if name not in changes and (turning or not PAGE_PARAMETER.fullmatch(name))
    ]
    query = urlencode([*kept, *(pair for pair in changes.items() if pair[1] is not None)], doseq=True)
    return path_of(request) + (f"?{query}" if query else "")


def path_of(request: Request) -> str:
    """As it was sent, since an id in it may hold a `?` or a `#`."""
    return local(request.scope["raw_path"].decode("latin-1")) or "/"


def local(address: str) -> str | None:
    """The address if it stays on this site. Browsers read a backslash as a slash, and skip white space."""
    return address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else None


def came_from(request: Request) -> str | None:
    """The console's page on which a link was followed or a form was sent."""
    try:
        referer = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return None
    public = urlsplit(request.app.state.context.settings.server.public_url or "").netloc
    if not referer.netloc or referer.netloc not in (request.headers.get("host"), public):
        return None
    return local(referer.path + (f"?{referer.query}" if referer.query else ""))
