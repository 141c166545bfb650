"""Why a token was refused, and how often that has turned traffic away.

An exporter seldom shows its errors, so they are counted here. Anyone can cause one, so they are counted in
memory, under keys that a sender cannot invent, and written at most twice a minute.
"""

import logging
import math
import threading
import time
import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from prometheus_client import Counter
from pydantic import BaseModel

from casemill.lib.errors import CasemillError
from casemill.platform.stage import Context
from casemill.platform.tables.refused_tokens import RefusedTokenRow

log = logging.getLogger(__name__)

Cause = Literal[
    "no_header",
    "not_bearer",
    "empty",
    "unexpanded",
    "malformed",
    "unknown",
    "expired",
    "revoked",
    "link",
    "wrong_role",
]

_CREATE = "`casemill token create NAME --role ROLE`"
_EXPLANATIONS: dict[Cause, tuple[str, str]] = {
    "no_header": (
        "No token was sent.",
        f"Send one as `Authorization: Bearer TOKEN`. Make one with {_CREATE}.",
    ),
    "not_bearer": ("The Authorization header holds no bearer token.", "Send `Authorization: Bearer TOKEN`."),
    "empty": (
        "Nothing follows `Bearer` in the header.",
        "Set the token's variable before the header is built from it.",
    ),
    "unexpanded": (
        "The header holds a placeholder such as `$TOKEN`, not a token.",
        "Use double quotes in a shell, and write the token itself in an env file.",
    ),
    "malformed": (
        "The token is not one of Casemill's, or was cut short.",
        f"Send the whole token that {_CREATE} prints, which begins with `cm_`.",
    ),
    "unknown": (
        "The token is unknown here.",
        f"It may be for another data folder or server. Make one for this one with {_CREATE}.",
    ),
    "expired": ("The token has expired.", f"Make a new one with {_CREATE}."),
    "revoked": ("The token was revoked.", f"Make a new one with {_CREATE}."),
    "link": (
        "This is the secret of a sign-in link, which only a browser can use.",
        f"Make a token with {_CREATE}.",
    ),
    "wrong_role": ("The token's role may not send traffic.", f"Make another with {_CREATE}."),
}
_WRITE_SECONDS = 30.0
_LOG_SECONDS = 300.0
RECENT = timedelta(days=1)


def explained(cause: Cause) -> str:
    return " ".join(_EXPLANATIONS[cause])


class RefusedSenders(BaseModel):
    cause: Cause
    token_name: str
    times: int
    last_seen: datetime

    @property
    def problem(self) -> str:
        return _EXPLANATIONS[self.cause][0]

    @property
    def remedy(self) -> str:
        return _EXPLANATIONS[self.cause][1].replace("ROLE", "ingest")

    @property
    def needs_token(self) -> bool:
        return _CREATE in _EXPLANATIONS[self.cause][1]


class Refusals:
    """This process's count. The first refusal after a pause is written at once."""

    def __init__(self, context: Context) -> None:
        self._context, self._id, self._lock = context, uuid.uuid4().hex, threading.Lock()
        self._rows: dict[tuple[datetime, Cause, str], RefusedTokenRow] = {}
        self._unwritten, self._written_at = False, -math.inf
        self._logged_at: dict[tuple[Cause, str], float] = {}
        self._metric = Counter(
            "casemill_refused_tokens",
            "Attempts to send traffic whose token was refused.",
            ["cause"],
            registry=context.metrics,
        )
        for cause in _EXPLANATIONS:
            self._metric.labels(cause)

    def count(self, cause: Cause, token_name: str) -> None:
        self._metric.labels(cause).inc()
        with self._lock:
            now, clock = self._context.now(), time.monotonic()
            key = (hour := _hour(now), cause, token_name)
            count = self._rows[key].count + 1 if key in self._rows else 1
            self._rows[key] = RefusedTokenRow(
                hour=hour, cause=cause, token_name=token_name, process_id=self._id, count=count, last_at=now
            )
            self._unwritten = True
            if clock - self._logged_at.get((cause, token_name), -math.inf) >= _LOG_SECONDS:
                self._logged_at[cause, token_name] = clock
                log.warning(
                    "Traffic%s was refused. %s", token_name and f" from {token_name}", explained(cause)
                )
        self.write()

    def write(self, *, at_once: bool = False) -> None:
        with self._lock:
            if not self._unwritten or not (at_once or time.monotonic() - self._written_at >= _WRITE_SECONDS):
                return
            rows, hour = list(self._rows.values()), _hour(self._context.now())
            self._rows = {key: row for key, row in self._rows.items() if row.hour >= hour}
            self._unwritten, self._written_at = False, time.monotonic()
        with suppress(CasemillError):  # the sender must hear of its token, not of our store
            self._context.store.insert(rows)


def _hour(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def refused_senders(context: Context, period: timedelta = RECENT) -> list[RefusedSenders]:
    """In all processes, the latest first. A token that is limited to tenants sees none."""
    context.shared(Refusals).write(at_once=True)
    return context.store.select(
        RefusedSenders,
        "SELECT cause, token_name, sum(count) AS times, max(last_at) AS last_seen FROM refused_tokens "
        "WHERE last_at >= {since:DateTime64(6, 'UTC')} GROUP BY ALL ORDER BY last_seen DESC, cause",
        since=context.now() - period,
    )
