"""What a run observed."""

from collections.abc import Sequence
from typing import Annotated, Self

from casemill.lib.graders.verdict import JUDGE_FAILED
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.db.table import SAMPLE_DAYS, Retention, Row, Table
from casemill.release.replay.tables.manifest import of_run
from casemill_contracts.api.replay import NOT_GRADED_YET, RunResult
from casemill_contracts.base import After
from casemill_contracts.chat import IF_ANY
from casemill_contracts.results import Status

FINAL: tuple[Status, ...] = ("passed", "failed", "invalid", "model_failed", "evaluator_failed")
"""Resuming a run keeps these results. Trying them again would pick the luckier of two attempts."""


def is_settled(status: Status, reason: str) -> bool:
    """Whether resuming has nothing to add. After a judge's invalid reply, only the judge is asked again."""
    return status in FINAL and reason not in (JUDGE_FAILED, NOT_GRADED_YET)


class ResultRow(Row, RunResult):
    """One attempt of one side at one case."""

    table = Table(
        "results",
        owner="replay",
        order_by="run_id, case_id, config, attempt",
        keep_highest="finality",
        retention=(Retention(SAMPLE_DAYS, "finished_at"),),
        erase_by=("sample_id", "case_id", "loan_id"),
        hashed_with=("run_id", "case_id"),
        settings={"index_granularity": 1024},
    )
    finality: Annotated[int, After("finished_at")] = 0
    """A final result outranks a later fault of a worker that has lost the run."""
    loan_id: Annotated[str, After("earlier_timeouts"), IF_ANY] = ""

    def sealed(self, manifest_hash: str, case_hash: str) -> Self:
        """With the hash that ties its content to this manifest and this case."""
        finality = (self.status != "skipped") + (self.status in FINAL) + is_settled(self.status, self.reason)
        result_hash = self._digest(manifest_hash, case_hash)
        return self.model_copy(update={"finality": finality, "result_hash": result_hash})

    def intact(self, manifest_hash: str, case_hash: str) -> bool:
        """False if it was damaged, or was made for another manifest or another version of the case."""
        return self.result_hash == self._digest(manifest_hash, case_hash)

    def _digest(self, manifest_hash: str, case_hash: str) -> str:
        fields = self.model_dump(exclude={"finished_at", "finality", "result_hash"})
        if not self.earlier_timeouts:
            del fields["earlier_timeouts"]  # format 1 hashed its results without it
        # ClickHouse may read a float back with another last bit.
        stable = {
            key: f"{value:.11g}" if isinstance(value, float) else value for key, value in fields.items()
        }
        return content_hash([manifest_hash, case_hash, stable])


def results_of(store: Store, run_id: str, only: Sequence[str] | None = None) -> list[ResultRow]:
    condition = f"{of_run(only)} ORDER BY case_id, config, attempt"
    return store.where(ResultRow, condition, run_id=run_id, only=only or [])
