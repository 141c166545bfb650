"""The few calls that we make to Label Studio's API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2 as httpx

from casemill.lib.errors import BadInput, Unavailable
from casemill.lib.proxies import DIRECT_TO_LOOPBACK
from casemill.platform.settings.labeling import LabelingSettings

_PAGE = 100
_TIMEOUT_SECONDS = 60


class LabelStudio:
    def __init__(self, http: httpx.Client, token: str) -> None:
        self._http, self._token = http, token
        self.server = str(http.base_url).rstrip("/")

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        """None if there is no such thing. Errors leave out the reply, which can quote a task."""
        try:
            if "Authorization" not in self._http.headers:
                self._sign_in()
            reply = self._http.request(method, path, json=body, params=query)
            if reply.status_code == 401:  # an access token lasts five minutes
                self._sign_in()
                reply = self._http.request(method, path, json=body, params=query)
            if reply.status_code == 204 or (reply.status_code == 404 and method in ("GET", "DELETE")):
                return None
            if not reply.is_success:
                raise Unavailable(
                    f"Label Studio answered {reply.status_code} to {method} {path}. See its log."
                )
            return reply.json()
        except (httpx.TransportError, ValueError, KeyError) as error:
            raise Unavailable(
                f"Label Studio does not answer at {self.server} ({type(error).__name__}). "
                "Check that it runs there, and labeling.label_studio_url."
            ) from None

    def _sign_in(self) -> None:
        self._http.headers.pop("Authorization", None)
        reply = self._http.post("/api/token/refresh/", json={"refresh": self._token})
        if reply.status_code in (400, 401):
            raise BadInput(
                "Label Studio refused labeling.label_studio_token. "
                "Make a personal access token (not a legacy one) under Account & Settings."
            )
        self._http.headers["Authorization"] = f"Bearer {reply.json()['access']}"

    def projects(self, title: str) -> Iterator[dict[str, Any]]:
        found = self._pages("/api/projects/", "results", "count", title=title)
        return (project for project in found if project["title"] == title)

    def tasks(self, project: int) -> Iterator[dict[str, Any]]:
        return self._pages("/api/tasks/", "tasks", "total", project=project, fields="all", resolve_uri=False)

    def _pages(self, path: str, items: str, total: str, **query: Any) -> Iterator[dict[str, Any]]:
        """A deletion meanwhile shifts the pages and would hide an item, so it starts the listing again."""
        seen, number, known = set(), 1, 0
        while page := self.call("GET", path, page=number, page_size=_PAGE, **query):
            yield from (item for item in page[items] if item["id"] not in seen)
            seen |= {item["id"] for item in page[items]}
            if page[total] >= known and number * _PAGE >= page[total]:
                return
            number, known = number + 1 if page[total] >= known else 1, page[total]
        if number > 1:  # the last page has gone
            yield from (item for item in self._pages(path, items, total, **query) if item["id"] not in seen)


@contextmanager
def connect(settings: LabelingSettings) -> Iterator[LabelStudio]:
    if not (settings.label_studio_url and settings.label_studio_token):
        raise BadInput(
            "Set labeling.label_studio_url and labeling.label_studio_token on the server first.",
            console="Label Studio is not set up. An admin can add it to the settings.",
        )
    with httpx.Client(
        base_url=str(settings.label_studio_url),
        timeout=httpx.Timeout(_TIMEOUT_SECONDS, connect=5),
        mounts=DIRECT_TO_LOOPBACK,
    ) as http:
        yield LabelStudio(http, settings.label_studio_token.get_secret_value())
