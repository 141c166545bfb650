"""Calling an engine: one address, no redirects, and a state for each way in which a call can go wrong."""

import os
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json
from urllib3.exceptions import HTTPError, ReadTimeoutError

from casemill.lib.engines.completion import Completion
from casemill.lib.engines.connections import CONNECT_SECONDS, Connections
from casemill.lib.engines.faults import Fault, Halted
from casemill.lib.engines.refusals import MAX_ERROR_BYTES, fault_of
from casemill.lib.engines.slots import Slots
from casemill.lib.engines.stream import ReplyStream
from casemill.lib.engines.workarounds import Body, Workaround, applied, remedy, settings_of
from casemill_contracts.engine import Engine

WithinSlot = Callable[[Callable[[], Completion]], Completion]

GRACE_SECONDS = 1.0
"""How long after a cancel the calls in flight may still finish. They are paid for."""

_TRIES = {"unreachable": 3, "engine_error": 3, "bad_reply": 2, "rate_limited": 10}
_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 30
_READ_BYTES = 64 * 1024
_MAX_PROPS_BYTES = 1024 * 1024


class EngineClient:
    """Safe to use from many threads."""

    def __init__(self, engine: Engine, slots: Slots, *, bulk: bool, halt: threading.Event) -> None:
        self.engine, self._halt, self._slots, self._bulk = engine, halt, slots, bulk
        self._key = os.environ.get(engine.api_key_env, "").strip() if engine.api_key_env else ""
        address = urlsplit(engine.base_url)
        self._path, self._query = address.path, address.query and f"?{address.query}"
        # Azure wants a key in a header of its own, and refuses it as a bearer token.
        self._as_azure_key = bool(self._key and (address.query or engine.is_deployment))
        self._connections = Connections(engine.base_url, engine.concurrency)
        self._lasting: dict[str, list[Workaround]] = {}
        self._backing_off_until = 0.0
        self.hung_up = threading.Event()

    def complete(
        self, body: Body, max_characters: int | None, within_slot: WithinSlot = lambda post: post()
    ) -> Completion:
        """The unredacted reply. `max_characters` cuts off an engine that never stops.

        `within_slot` makes each try once it has its turn. It may wait or raise `Halted` first, and count the reply
        before the next call can start.
        """
        if self.engine.api_key_env and not self._key:
            raise Fault("infra_failed", "no_key", fatal=True)
        body = body | {"stream": True, "stream_options": {"include_usage": True}}
        settings = settings_of(body)
        workarounds, tries = [*self._lasting.get(settings, ())], 0
        while True:
            (sent, changed), as_azure_key = applied(body, workarounds), self._as_azure_key
            try:
                completion = self._call(to_json(sent), max_characters, within_slot)
            except Fault as fault:
                if self._key:
                    fault.detail = fault.detail.replace(self._key, "[key]")
                if fault.reason == "unauthorized" and as_azure_key:
                    self._as_azure_key = False  # then it may be a token of Entra ID, or of a gateway
                elif found := remedy(sent, fault, workarounds, self.engine.parameters):
                    workarounds.append(found)
                elif (tries := tries + 1) < _TRIES.get(fault.reason, 1):
                    self._back_off(fault, tries)
                else:
                    raise
                continue
            if all(each.lasting for each in workarounds):
                self._lasting[settings] = workarounds
            return completion.model_copy(update={"changed": changed})

    def _back_off(self, fault: Fault, tries: int) -> None:
        seconds = min(_FIRST_BACKOFF_SECONDS * 2 ** (tries - 1), _MAX_BACKOFF_SECONDS) * random.uniform(
            1, 1.5
        )
        if fault.reason == "rate_limited":
            self._backing_off_until = max(self._backing_off_until, time.monotonic() + seconds)
        if self._halt.wait(seconds):
            raise Halted

    def limited_for(self) -> float:
        """For how many more seconds the engine's limit on the rate holds calls back, if it is positive."""
        return max(self._backing_off_until, self._slots.paused_until) - time.monotonic()

    def _call(self, content: bytes, max_characters: int | None, within_slot: WithinSlot) -> Completion:
        with self._slots.hold(self.engine, self._bulk, self._halt):
            try:
                return within_slot(partial(self._post, content, max_characters))
            except Fault as fault:
                if self.hung_up.is_set():
                    raise Halted from None
                self._slots.pause(fault.pause)  # before the slot is free, or the next call would start
                raise

    def _post(self, content: bytes, max_characters: int | None) -> Completion:
        target, timeout = f"{self._path}/chat/completions{self._query}", self.engine.timeout_seconds
        reading = ReplyStream(time.monotonic(), timeout, max_characters)
        try:
            with self._connections.open("POST", target, self._headers(), timeout, content) as response:
                if response.status >= 300:
                    raise fault_of(response.status, response.read(MAX_ERROR_BYTES), response.headers)
                streamed = "text/event-stream" in response.headers.get("content-type", "")
                return reading.read(iter(partial(response.read1, _READ_BYTES), b""), streamed=streamed)
        except ReadTimeoutError:
            raise Fault("timeout", "timeout") from None
        except HTTPError as error:
            raise Fault("infra_failed", "unreachable", type(error).__name__) from None

    def _headers(self) -> dict[str, str]:
        key = {"api-key": self._key} if self._as_azure_key else {"Authorization": f"Bearer {self._key}"}
        return {"Content-Type": "application/json"} | (key if self._key else {})

    def chat_template(self) -> str:
        """The template that llama.cpp reports. Other engines do not tell theirs."""
        target = f"{self._path.removesuffix('/v1')}/props"
        with (
            suppress(HTTPError, ValueError),
            self._connections.open("GET", target, self._headers(), CONNECT_SECONDS) as response,
        ):
            match from_json(response.read(_MAX_PROPS_BYTES)):
                case {"chat_template": str(template)}:
                    return template
        return ""

    def hang_up(self) -> None:
        """Start no more calls, end those in flight as `Halted`, and give their slots to others now."""
        self.hung_up.set()
        self._halt.set()
        self._connections.hang_up()
        self._slots.take_back(self._halt)

    def close(self) -> None:
        self.hang_up()
        self._connections.close()
