"""Calling an engine: one address, no redirects, and a state for each way in which a call can go wrong."""

import math
import os
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import urllib3
from pydantic_core import from_json, to_json
from urllib3.exceptions import HTTPError, ReadTimeoutError

from casemill.lib.engines.completion import Completion
from casemill.lib.engines.faults import Fault, Halted
from casemill.lib.engines.slots import Slots
from casemill.lib.engines.stream import ReplyStream
from casemill_contracts.engine import Engine

_TRIES = {"unreachable": 3, "engine_error": 3, "bad_reply": 2, "rate_limited": 10}
_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 30
_MAX_PAUSE_SECONDS = 3600
_CONNECT_SECONDS = 10
_READ_BYTES = 64 * 1024
_MAX_ERROR_BYTES = 4096
_MAX_PROPS_BYTES = 1024 * 1024
_ESSENTIAL = frozenset({"model", "messages", "tools", "response_format"})
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|prompt is too long|maximum model length", re.IGNORECASE
)


class EngineClient:
    """Safe to use from many threads."""

    def __init__(self, engine: Engine, slots: Slots, *, bulk: bool, halt: threading.Event) -> None:
        self.engine, self._slots, self._bulk, self._halt = engine, slots, bulk, halt
        self._key = os.environ.get(engine.api_key_env, "").strip() if engine.api_key_env else ""
        self._path = urlsplit(engine.base_url).path
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # A pool is bound to one host and knows no proxy. It also costs much less CPU than httpx.
        self._pool = urllib3.connection_from_url(engine.base_url, maxsize=engine.concurrency, retries=False)
        self._refused: frozenset[str] = frozenset()

    def complete(self, body: dict[str, Any], max_characters: int | None) -> Completion:
        """The unredacted reply. `max_characters` cuts off an engine that never stops."""
        if self.engine.api_key_env and not self._key:
            raise Fault("infra_failed", "no_key", fatal=True)
        body = body | {"stream": True, "stream_options": {"include_usage": True}}
        tries = 0
        while True:
            refused = self._refused & body.keys()
            sent = {key: value for key, value in body.items() if key not in refused}
            if "max_tokens" in refused and "max_completion_tokens" not in self._refused:
                sent["max_completion_tokens"] = body["max_tokens"]
            try:
                completion = self._call(to_json(sent), max_characters)
                return completion.model_copy(update={"dropped": tuple(sorted(refused))})
            except Fault as fault:
                if self._key:
                    fault.detail = fault.detail.replace(self._key, "[key]")
                if fault.reason == "rejected" and self._learn(sent, fault.detail):
                    continue
                tries += 1
                if tries >= _TRIES.get(fault.reason, 1):
                    raise
            backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** (tries - 1), _MAX_BACKOFF_SECONDS)
            if self._halt.wait(backoff * random.uniform(1, 1.5)):
                raise Halted

    def _learn(self, sent: dict[str, Any], message: str) -> bool:
        """Stop sending the first parameter that a refusal names, unless the engine file asks for it."""
        optional = sent.keys() - _ESSENTIAL - self.engine.parameters.keys()
        named = [word for word in re.findall(r"\w+", message) if word in optional][:1]
        self._refused |= {*named, "stream_options"} if "stream" in named else set(named)
        return bool(named)

    def _call(self, content: bytes, max_characters: int | None) -> Completion:
        timeout = self.engine.timeout_seconds
        with self._slots.hold(self.engine, self._bulk, self._halt):
            reading = ReplyStream(time.monotonic(), timeout, max_characters)
            try:
                with self._open("POST", f"{self._path}/chat/completions", timeout, content) as response:
                    if response.status >= 300:
                        raise self._fault(response)
                    streamed = "text/event-stream" in response.headers.get("content-type", "")
                    return reading.read(iter(partial(response.read1, _READ_BYTES), b""), streamed=streamed)
            except ReadTimeoutError:
                raise Fault("timeout", "timeout") from None
            except HTTPError as error:
                raise Fault("infra_failed", "unreachable", type(error).__name__) from None

    def _fault(self, response: urllib3.BaseHTTPResponse) -> Fault:
        status = response.status
        if status in (401, 403):
            # The message is left unread, because it often quotes part of the key.
            return Fault("infra_failed", "unauthorized", f"HTTP {status}", fatal=True)
        message = f"HTTP {status}: {response.read(_MAX_ERROR_BYTES).decode(errors='replace')}"
        if status < 400 or status in (404, 405):
            return Fault("infra_failed", "redirected" if status < 400 else "not_found", message, fatal=True)
        if pause := _retry_after(response.headers.get("retry-after", "")):
            self._slots.pause(min(pause, _MAX_PAUSE_SECONDS))
        if status == 429 or pause:
            return Fault("infra_failed", "rate_limited", message)
        if status in (402, 408, 409) or status >= 500:
            return Fault("infra_failed", "engine_error", message)
        too_long = status == 413 or _TOO_LONG.search(message)
        return Fault("invalid", "context_too_long" if too_long else "rejected", message)

    def chat_template(self) -> str:
        """The template that llama.cpp reports. Other engines do not tell theirs."""
        path = f"{self._path.removesuffix('/v1')}/props"
        with suppress(HTTPError, ValueError), self._open("GET", path, _CONNECT_SECONDS) as response:
            match from_json(response.read(_MAX_PROPS_BYTES)):
                case {"chat_template": str(template)}:
                    return template
        return ""

    @contextmanager
    def _open(
        self, method: str, path: str, timeout: float, content: bytes | None = None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        limits = urllib3.Timeout(connect=_CONNECT_SECONDS, read=timeout)
        response = self._pool.urlopen(
            method, path, content, self._headers, redirect=False, timeout=limits, preload_content=False
        )
        try:
            yield response
        finally:
            response.close()  # hangs up only on a reply that was not read to its end
            response.release_conn()

    def close(self) -> None:
        self._pool.close()


def _retry_after(header: str) -> float:
    """Seconds to wait. The header holds those, or a date."""
    with suppress(ValueError):
        return max(float(header), 0) if math.isfinite(float(header)) else 0
    with suppress(ValueError):
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    return 0
