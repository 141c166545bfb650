"""The Python client. docs/guides/python.md is its guide.

with connect("http://127.0.0.1:4318", token) as client:
    client.feedback("r-1", 0, comment="It refunded the wrong order.")
"""

import atexit
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx2 as httpx
from pydantic import SecretStr, ValidationError

from casemill.calls.api import Api
from casemill.connection import reach
from casemill.lib.errors import BadInput, CasemillError, NotFound, Unavailable, explain
from casemill.platform.settings.settings import Settings, load_settings

if TYPE_CHECKING:
    from casemill.replaying.orders import EngineSource, PolicySource
    from casemill.replaying.replay import Replay, Verdict
    from casemill.replaying.turn import Answer
    from casemill_contracts.api.cases import ImportedCase
    from casemill_contracts.api.snapshots import Snapshot

__all__ = ["BadInput", "CasemillError", "Client", "NotFound", "Unavailable", "connect"]

_FEEDBACK_SECONDS = 10
_CASES_AT_ONCE = 200


class Client(Api):
    """The usual jobs, with plain arguments. Every route is there too, as in `client.requests.show(...)`.

    Threads may share one. Whatever goes wrong raises a `CasemillError`.
    """

    def __init__(
        self, http: httpx.Client, transient: bool = False, *, opened: ExitStack | None = None
    ) -> None:
        super().__init__(http)
        self._opened = opened or ExitStack()
        self.transient = transient
        """Whether the server is this process's own, and ends with it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._opened.close()

    def feedback(
        self, request_id: str | None = None, value: float | bool | None = None, **fields: Any
    ) -> None:
        """Send a rating, or any other feedback. When it returns, that is on disk.

        client.feedback(trace_id, 0, comment="Wrong order")
        client.feedback(session_id="s-7", stars=4)
        """
        from casemill_contracts.feedback import NativeFeedback

        # With its time, a change of mind is not taken for a retry.
        defaults = {"timestamp": datetime.now(UTC)} | ({} if value is None else {"type": "rating"})
        with checked():
            given = defaults | {"request_id": request_id, "value": value} | fields
            record = NativeFeedback.model_validate(given, extra="forbid")
        self.ingest.send_feedback([record], seconds=_FEEDBACK_SECONDS)

    def table(self, *where: str, **selection: Any) -> Any:
        """Requests without their text, as a `pyarrow.Table`. It takes what `casemill requests list` does."""
        from casemill.calls.request_tables import typed_table
        from casemill_contracts.api.assembly import RequestFilter

        with checked():
            wanted = RequestFilter.model_validate({"where": where} | selection)
        if self.transient:
            self.settle()
        return typed_table(self.requests.export(wanted, "flat"))

    def dataframe(self, *where: str, **selection: Any) -> Any:
        """The same as a `pandas.DataFrame`.

        client.dataframe("feedback.rating<0.5", "latency_ms>3000", since="7d")
        """
        return self.table(*where, **selection).to_pandas()

    def write_cases(self, cases: Iterable[Mapping[str, Any]]) -> list["ImportedCase"]:
        """Cases with the keys of a case file. Broken ones raise, once the others are written."""
        if isinstance(cases, str | Path):
            raise BadInput("Give the cases as dicts. For a file, run `casemill cases import`.")
        waiting = iter([cases] if isinstance(cases, Mapping) else cases)
        written: list[ImportedCase] = []
        while batch := list(islice(waiting, _CASES_AT_ONCE)):
            written += self.cases.write(batch)
        if broken := [f"case {number}: {each.error}" for number, each in enumerate(written, 1) if each.error]:
            raise BadInput(
                f"{len(broken):,} of {len(written):,} cases were not written. {'; '.join(broken[:5])}"
            )
        return written

    def freeze(self, alias: str, **selection: Any) -> "Snapshot":
        """Make a snapshot of the accepted cases, and point the alias at it."""
        from casemill_contracts.api.snapshots import NewSnapshot

        with checked():
            wanted = NewSnapshot(alias=alias, **selection)
        self.settle()
        return self.snapshots.create(wanted)

    def replay(
        self,
        snapshot: str,
        candidate: "EngineSource | Answer",
        *,
        baseline: "EngineSource | None" = None,
        policy: "PolicySource" = "known-bugs",
        **options: Any,
    ) -> "Verdict":
        """Put the cases to an engine or to your own function, and wait for the gate's verdict.

        verdict = client.replay("regression", "engine.yaml")
        assert verdict.passed, verdict.failures()
        """
        from casemill.replaying.orders import function_called, new_run

        with checked():
            name = getattr(candidate, "__name__", "function")
            tested = function_called(name, Path(), options) if callable(candidate) else candidate
            wanted = new_run(snapshot, tested, baseline, policy, Path(), options)
        replay = self.follow(self.runs.start(wanted).run_id)
        if callable(candidate):
            for case_id in self.runs.case_ids(replay.run_id).case_ids:
                replay.play(case_id, candidate)
            replay.resume()
        else:
            replay.wait_or_cancel()
        return replay.verdict()

    def follow(self, run_id: str) -> "Replay":
        """A run that has been started, to `wait()` for or to get the `verdict()` of."""
        from casemill.replaying.replay import Replay

        return Replay(self.runs, self.reports, run_id, self.transient)


def connect(url: str | None = None, token: str | None = None) -> Client:
    """Without arguments it finds its server as the command does, but makes no new data folder."""
    if url and not url.startswith(("http://", "https://")):
        raise BadInput("Give the server's address with its scheme, such as http://127.0.0.1:4318.")
    if "" in (url, token):  # such as an unset variable, which must not lead to another server or token
        raise BadInput("The address or the token is empty.")
    given = {"url": url, "token": token and SecretStr(token)}
    settings = load_settings().model_copy(update={name: value for name, value in given.items() if value})
    if not (settings.url or settings.clickhouse.url or settings.data_dir.is_dir()):
        raise NotFound(
            f"There is no data folder {settings.data_dir.resolve()}. Give a server's address and a token, "
            "as in CASEMILL_URL and CASEMILL_TOKEN, or set CASEMILL_DATA_DIR."
        )
    client = _opened(settings, as_guest=True)
    atexit.register(client.close)  # while modules can still be imported
    return client


def for_command(settings: Settings, *, only: str | None = None) -> Client:
    return _opened(settings, only=only)


def _opened(settings: Settings, **how: Any) -> Client:
    stack = ExitStack()
    return Client(*stack.enter_context(reach(settings, **how)), opened=stack)


@contextmanager
def checked() -> Iterator[None]:
    """A bad argument is reported as the server would report it."""
    try:
        yield
    except ValidationError as error:
        raise BadInput(explain(error.errors())) from None
