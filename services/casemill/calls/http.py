"""How a call travels: its arguments out, and its reply or the server's error back."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from types import UnionType
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx2 as httpx
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from casemill.lib.errors import BadInput, CasemillError, Unavailable, explain
from casemill_contracts.api.base import REDACTED_HEADER
from casemill_contracts.base import FROM_SERVER

T = TypeVar("T")

Query = BaseModel | Mapping[str, Any] | None


class Rows(Generic[T]):
    """A list that is read as it arrives. Each pass over it asks the server anew."""

    def __init__(self, row: type[T], ask: Callable[[], AbstractContextManager[httpx.Response]]) -> None:
        self._row, self._ask = row, ask

    def __iter__(self) -> Iterator[T]:
        return map(partial(_parsed, self._row), self._lines())

    def as_json(self) -> Iterator[dict[str, Any]]:
        """The rows as they were sent, for passing on. No model is made, and a newer server's fields stay."""
        return map(json.loads, self._lines())

    def _lines(self) -> Iterator[bytes]:
        with self._ask() as response:
            # Not `iter_lines`, which also splits at separators that JSON allows inside strings.
            rest = b""
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                yield from lines


class Calls:
    """The base of each group of methods. A route is written `GET /v1/runs/{}`, and `ids` fill its gaps."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def _one(
        self,
        reply: type[T] | UnionType,
        route: str,
        *ids: str | int,
        body: object = None,
        query: Query = None,
        idempotency_key: str | None = None,
        seconds: float | None = None,
    ) -> T:
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        with send(self._http, *_filled(route, ids), body, query, headers, seconds) as response:
            parsed: T = _parsed(reply, response.read())
        return parsed

    def _rows(self, row: type[T], route: str, *ids: str, body: object = None, query: Query = None) -> Rows[T]:
        return Rows(row, partial(send, self._http, *_filled(route, ids), body, query))

    def _file(self, route: str, *ids: str, body: object = None, query: Query = None) -> Iterator[bytes]:
        with send(self._http, *_filled(route, ids), body, query) as response:
            yield from response.iter_bytes()


@contextmanager
def send(
    http: httpx.Client,
    method: str,
    path: str,
    body: object = None,
    query: Query = None,
    headers: Mapping[str, str] | None = None,
    seconds: float | None = None,
) -> Iterator[httpx.Response]:
    """A successful reply that has not been read yet. A failure is raised in the server's own words."""
    if isinstance(query, BaseModel):
        query = query.model_dump(mode="json", exclude_unset=True)
    try:
        with http.stream(
            method,
            path,
            content=_encoded(body),
            headers={"Content-Type": "application/json", **(headers or {})},
            params={name: value for name, value in (query or {}).items() if value is not None},
            timeout=seconds or httpx.USE_CLIENT_DEFAULT,
        ) as response:
            if not response.is_success:
                raise _error(response)
            yield response
    except httpx.TransportError as error:
        raise Unavailable(
            f"No answer from {http.base_url} ({type(error).__name__}). Is Casemill running there?"
        ) from error


def redacted_from(response: httpx.Response) -> list[tuple[str, str]]:
    """The type and the value of each thing that the server removed from what was sent."""
    places = re.findall(r"(\w+)=(\d+)-(\d+)", response.headers.get(REDACTED_HEADER, ""))
    sent = response.request.content.decode(errors="replace") if places else ""
    return [(type_, sent[int(start) : int(end)]) for type_, start, end in places]


def _filled(route: str, ids: tuple[str | int, ...]) -> tuple[str, str]:
    method, path = route.split()
    return method, path.format(*(quote(str(each), safe="") for each in ids))


def _encoded(body: object) -> bytes | None:
    if isinstance(body, BaseModel):
        # What the caller left open is the server's to fill, as it does an engine's key from its settings.
        return body.model_dump_json(exclude_unset=True).encode()
    return body if body is None or isinstance(body, bytes) else to_json(body)


@cache
def _adapter(reply: Any) -> TypeAdapter[Any]:
    return TypeAdapter(reply)


def _parsed(reply: Any, text: bytes) -> Any:
    try:
        # Even a policy or a check, which refuse unknown keys from people, may have new ones in a reply.
        return _adapter(reply).validate_json(text, extra="ignore", context=FROM_SERVER)
    except ValidationError as error:
        raise CasemillError(
            f"The server's reply was not understood ({explain(error.errors())}). "
            "Use the same version of Casemill as the server."
        ) from None


def _error(response: httpx.Response) -> CasemillError:
    kinds = {kind.status: kind for kind in CasemillError.__subclasses__()}
    kind = kinds.get(response.status_code, BadInput if response.is_client_error else CasemillError)
    try:
        return kind(json.loads(response.read())["error"])
    except (ValueError, KeyError, TypeError):
        return kind(f"{response.url} answered {response.status_code} {response.reason_phrase}.")
