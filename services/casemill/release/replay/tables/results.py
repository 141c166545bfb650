"""What a run observed."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from casemill.lib.engines.faults import Status
from casemill.lib.graders.output import Grade, Output
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.db.table import SAMPLE_DAYS, Dimension, Retention, Row, Table
from casemill.release.replay.tables.manifest import Side, of_run

FINAL: tuple[Status, ...] = ("passed", "failed", "invalid", "timeout", "model_failed", "evaluator_failed")
"""Resuming a run keeps these results. Trying them again would pick the luckier of two attempts."""


class ResultRow(Row):
    """One attempt of one side at one case."""

    table = Table(
        "results",
        owner="replay",
        order_by="run_id, case_id, config, attempt",
        keep_highest="finality",
        retention=(Retention(SAMPLE_DAYS, "finished_at"),),
        erase_by=("sample_id", "case_id"),
        settings={"index_granularity": 1024},
    )
    run_id: str
    case_id: str
    config: Side
    attempt: int = 1
    result_id: str
    sample_id: str = ""
    request_id: str = ""
    tenant: Dimension = ""
    status: Status
    reason: Dimension = ""
    """A short code for why it did not pass."""
    detail: str = ""
    """What the engine or the agent said about a fault, redacted."""
    critical: bool = False
    """Whether this is a critical failure."""
    handoff: bool = False
    grades: tuple[Grade, ...] = ()
    output: Output | None = None
    """Redacted. None unless the attempt ran to its end."""
    attempted_writes: int = 0
    removed: tuple[str, ...] = ()
    """What was not sent: hosted tools, media, and parameters that the engine refused."""
    approximate: bool = True
    """Tools were answered from a recording and the text is redacted, so production may differ."""
    reported_model: Dimension = ""
    calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    latency_ms: float | None = None
    """The time in all its calls."""
    first_token_ms: float | None = None
    per_token_ms: float | None = None
    finished_at: datetime
    finality: int = 0
    """A final result outranks a later fault of a worker that has lost the run."""
    result_hash: str = ""

    def sealed(self, manifest_hash: str, case_hash: str) -> Self:
        """With the hash that ties its content to this manifest and this case."""
        finality = 2 if self.status in FINAL else int(self.status != "skipped")
        result_hash = self._digest(manifest_hash, case_hash)
        return self.model_copy(update={"finality": finality, "result_hash": result_hash})

    def intact(self, manifest_hash: str, case_hash: str) -> bool:
        """False if it was damaged, or was made for another manifest or another version of the case."""
        return self.result_hash == self._digest(manifest_hash, case_hash)

    def _digest(self, manifest_hash: str, case_hash: str) -> str:
        fields = self.model_dump(exclude={"finished_at", "finality", "result_hash"})
        # ClickHouse may read a float back with another last bit.
        stable = {
            key: f"{value:.11g}" if isinstance(value, float) else value for key, value in fields.items()
        }
        return content_hash([manifest_hash, case_hash, stable])


def results_of(store: Store, run_id: str, only: Sequence[str] | None = None) -> list[ResultRow]:
    condition = f"{of_run(only)} ORDER BY case_id, config, attempt"
    return store.where(ResultRow, condition, run_id=run_id, only=only or [])
