"""How far a run has come, and what answered it."""

from datetime import datetime
from typing import Any, Literal, Self, get_args

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.release.replay.tables.manifest import find_run
from casemill_contracts.api.replay import Limits, SideName
from casemill_contracts.columns import Dimension

State = Literal["queued", "running", "cancelling", "cancelled", "stopped", "failed", "completed"]
"""`stopped` is a limit that was reached; `failed` is an engine that is down or has changed.

Stored versions count on this order."""

CAN_ONLY_FAIL = "Its verdict could only be FAIL, so nothing more was spent."

_ORDER: tuple[State, ...] = get_args(State)


class RunStatus(Row):
    """A run's state. A later execution, and within one a later state, wins whoever writes last."""

    table = Table(
        "run_status",
        owner="replay",
        order_by="run_id",
        keep_highest="version",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    run_id: str
    execution: int = 1
    """It goes up each time the run is resumed."""
    state: State = "queued"
    version: int = 0
    resumable: bool = True
    reason: str = ""
    """Why it ended early, and what to do about it."""
    worker: str = ""
    limits: Limits = Limits()
    deadline: datetime
    at: datetime
    """A worker renews this while it runs."""
    waiting_until: datetime | None = None
    """When an engine that limits the rate may be called again."""

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running", "cancelling")

    @property
    def failed_fast(self) -> bool:
        return (self.state, self.reason) == ("stopped", CAN_ONLY_FAIL)

    def moved(self, state: State, at: datetime, **changes: Any) -> Self:
        changes = {"waiting_until": None} | changes
        version = changes.get("execution", self.execution) * len(_ORDER) + _ORDER.index(state)
        return self.model_copy(update={"state": state, "at": at, "version": version, **changes})


class Served(Row):
    """What first answered for one side of a run. If that changes, the run fails."""

    table = Table(
        "run_engines",
        owner="replay",
        order_by="run_id, config",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    run_id: str
    config: SideName
    model: Dimension
    """As the engine reports it."""
    fingerprint: str = ""
    """A hash of the chat template and the agent's program, as far as they can be seen."""
    at: datetime
    agent_models: dict[str, str] = {}
    """The same as `model`, for the agents that were given one of their own."""


def status_of(store: Store, run_id: str) -> RunStatus:
    [status] = store.where(RunStatus, "run_id = {run_id:String}", run_id=run_id)
    return status


def served_by(store: Store, run_id: str) -> dict[SideName, Served]:
    return {row.config: row for row in store.where(Served, "run_id = {run_id:String}", run_id=run_id)}


def ended_run(store: Store, name: str) -> str | None:
    run_id = find_run(store, name).run_id
    return run_id if status_of(store, run_id).ended else None
