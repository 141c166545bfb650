"""Refuses query parameters that a route does not have, which FastAPI would ignore."""

from collections import Counter
from typing import get_args, get_origin

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Param, Query

from casemill.lib.errors import BadInput
from casemill.platform.web.addresses import PAGE_PARAMETER
from casemill.platform.web.paths import FOR_PROGRAMS, MONITORING

# Exporters, monitors and links in a chat add parameters of their own, and these routes have no filter.
ANY_QUERY = ("/v1/traces", "/v1/logs", "/v1/metrics", *MONITORING, "/signin", "/")


async def refuse_unknown_parameters(request: Request) -> None:
    """A filter that is passed over would give more than was asked for."""
    if not request.scope["query_string"] or request.url.path in ANY_QUERY:
        return
    fields = get_flat_params(request.scope["route"].dependant)
    repeatable = {
        each.alias: takes_many(each.field_info.annotation)
        for each in fields
        if not _is_elsewhere(each.field_info)
    }
    if not request.url.path.startswith(FOR_PROGRAMS):
        view = getattr(request.state, "view", None)
        framed = [*(view.names if view else ()), *filter(PAGE_PARAMETER.fullmatch, request.query_params)]
        repeatable = dict.fromkeys(framed, False) | repeatable
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in repeatable:
            known = f"It takes: {', '.join(repeatable)}." if repeatable else "It takes none."
            raise BadInput(f"This address has no parameter {name[:40]!r}. {known}")
        if count > 1 and not repeatable[name]:
            raise BadInput(f"The parameter {name} takes one value, and was given {count}.")


def takes_many(annotation: object) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(takes_many, get_args(annotation)))


def _is_elsewhere(info: object) -> bool:
    """In the path, a header or a cookie. The fields of a model of the query carry no mark."""
    return isinstance(info, Param) and not isinstance(info, Query)
