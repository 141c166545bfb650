"""A refused form comes back on its own page, with what was typed and the reason.

A route only raises. The page is then rendered again, so its hidden fields speak for the present state.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import unescape
from pathlib import PurePosixPath
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape
from starlette.types import Message

from casemill.platform.web.addresses import asked, came_from, path_of
from casemill.platform.web.tags import FORM, attributes, changed, target
from casemill.platform.web.wording import Problem

NOTICE_PLACE = "<!-- refusal -->"
"""Where base.html wants the reason if the form is no longer on the page."""

_CONTROL = re.compile(r"(<input\b[^>]*>)|(<(select|textarea)\b[^>]*>)(.*?)</\3>", re.DOTALL)
_OPTION = re.compile(r"(<option\b[^>]*>)([^<]*)")
_LABEL = re.compile(r"<label\b[^>]*>([^<]+)(<(?:input|select|textarea)\b[^>]*>)")
_NOT_TYPED = ("hidden", "password", "submit", "file")


@dataclass(frozen=True)
class Refusal:
    method: str
    path: str
    sent: Sequence[tuple[str, str]]
    problems: Sequence[Problem]


async def refusal_of(request: Request, problems: Sequence[Problem]) -> Refusal:
    if request.method == "GET":
        fields = asked(request).multi_items()
    elif getattr(request.scope.get("route"), "body_field", None):
        fields = [pair for pair in (await request.form()).multi_items() if isinstance(pair[1], str)]  # type: ignore[misc]
    else:
        fields = []
    return Refusal(request.method, request.scope["path"], fields, problems)


async def back_to_form(request: Request, refusal: Refusal, status: int) -> Response | None:
    """None if no page that could have held the form can be shown."""
    for address in dict.fromkeys(_origins(request)):
        if request.app.state.routes.find("GET", unquote(address.partition("?")[0])):
            shown, body = await _render(request, address, refusal)
            if shown == 200:
                return HTMLResponse(body, status)
    return None


def _origins(request: Request) -> Iterator[str]:
    referer, path = came_from(request), PurePosixPath(path_of(request))
    if request.method == "GET":
        # A filter is sent to its own page. Anything else was a link, which has no form to return to.
        if referer and referer.partition("?")[0] == str(path):
            yield from (referer, str(path))
        return
    if referer and not referer.startswith("/v1/"):
        yield referer
    yield from map(str, (path, *path.parents[:-1]))


async def _render(request: Request, address: str, refusal: Refusal) -> tuple[int, bytes]:
    path, _, query = address.partition("?")
    same = ("type", "asgi", "http_version", "scheme", "server", "client", "root_path")
    scope = {name: request.scope[name] for name in same if name in request.scope} | {
        "method": "GET",
        "path": unquote(path),
        "raw_path": path.encode(),
        "query_string": query.encode(),
        "headers": [pair for pair in request.scope["headers"] if not pair[0].startswith(b"content-")],
        "state": {"refusal": refusal},
    }
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": b""}

    async def send(message: Message) -> None:
        sent.append(message)

    await request.app(scope, receive, send)
    return sent[0]["status"], b"".join(message.get("body", b"") for message in sent)


def filled_in(html: str, own_path: str, refusal: Refusal) -> str:
    def is_its(form: re.Match[str]) -> bool:
        method, address = target(form[1], own_path)
        addresses = [address, *map(unescape, re.findall(r'formaction="([^"]*)"', form[2]))]
        return method == refusal.method and refusal.path in (unquote(a.partition("?")[0]) for a in addresses)

    def likeness(form: re.Match[str]) -> int:
        """Of several forms with one address, the one that was sent has its fields, and hides the same values.

        A field that was refused counts most.
        """
        refused = {problem.field for problem in refusal.problems}
        controls = [attributes(each[1] or each[2]) for each in _CONTROL.finditer(form[2])]
        return sum(
            (each.get("name"), each.get("value")) in refusal.sent
            if each.get("type") == "hidden"
            else 2 * (each.get("name") in dict(refusal.sent)) + 10 * (each.get("name") in refused)
            for each in controls
        )

    if not (forms := list(filter(is_its, FORM.finditer(html)))):
        return html.replace(NOTICE_PLACE, _notice(refusal, {}) + _what_was_typed(refusal), 1)
    form = max(forms, key=likeness)
    labels = {
        attributes(tag).get("name", ""): unescape(text).strip() for text, tag in _LABEL.findall(form[2])
    }
    inside = str(_notice(refusal, labels)) + _with_values(form[2], refusal)
    return html[: form.start(2)] + inside + html[form.end(2) :]


def _notice(refusal: Refusal, labels: dict[str, str]) -> Markup:
    reason = " ".join(problem.worded(labels.get(problem.field)) for problem in refusal.problems)
    return Markup('<p class="notice bad refusal" role="alert" tabindex="-1" autofocus>{}</p>').format(reason)


def _what_was_typed(refusal: Refusal) -> Markup:
    """Without the form, only prose can be told from what its hidden fields and buttons sent."""
    prose = [value for name, value in refusal.sent if name in ("why", "reason", "note") and value.strip()]
    return Markup("").join(
        Markup('<p class="muted">You wrote:</p><pre>{}</pre>').format(each) for each in prose
    )


def _with_values(inside: str, refusal: Refusal) -> str:
    left: dict[str, list[str]] = {}
    for name, value in refusal.sent:
        left.setdefault(name, []).append(value)
    wrong = {problem.field for problem in refusal.problems if problem.field}

    def control(found: re.Match[str]) -> str:
        tag = found[1] or found[2]
        own = attributes(tag)
        name, kind = own.get("name", ""), found[3] or own.get("type", "text")
        values = left.get(name, [])
        tag = changed(tag, {"autofocus": None, "aria-invalid": "true" if name in wrong else None})
        if kind == "hidden" and own.get("value") in values:
            values.remove(own["value"])
        if kind in ("checkbox", "radio"):
            return changed(tag, {"checked": "" if own.get("value", "on") in values else None})
        if kind in _NOT_TYPED or not values:
            return found[0]
        if kind == "select":
            return f"{tag}{_selecting(found[4], values)}</select>"
        if kind == "textarea":
            return f"{tag}\n{escape(values.pop(0))}</textarea>"
        return changed(tag, {"value": values.pop(0)})

    return _CONTROL.sub(control, inside)


def _selecting(options: str, values: list[str]) -> str:
    def option(found: re.Match[str]) -> str:
        value = attributes(found[1]).get("value", unescape(found[2]).strip())
        return changed(found[1], {"selected": "" if value in values else None}) + found[2]

    return _OPTION.sub(option, options)
