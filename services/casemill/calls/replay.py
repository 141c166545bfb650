"""Replay runs, and shadows."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.functions import Actions, Reaction
from casemill_contracts.api.replay import (
    Allowance,
    BlindManifest,
    Manifest,
    NewRun,
    NewShadow,
    NewTry,
    OfferedEngine,
    QueuedOutputs,
    RunCaseIds,
    RunPlan,
    RunResult,
    RunSummary,
    ShadowSummary,
)


class RunCalls(Calls):
    def plan(self, wanted: NewRun, *, case_ids: bool = False) -> RunPlan:
        return self._one(RunPlan, "POST /v1/runs/plan", body=wanted, query={"case_ids": case_ids})

    def start(self, wanted: NewRun, idempotency_key: str | None = None) -> RunSummary:
        return self._one(RunSummary, "POST /v1/runs", body=wanted, idempotency_key=idempotency_key)

    def try_case(self, case_id: str, wanted: NewTry, idempotency_key: str | None = None) -> RunSummary:
        """A run of one case. Once it has ended, `results` has production's answer and the candidate's."""
        return self._one(
            RunSummary, "POST /v1/cases/{}/try", case_id, body=wanted, idempotency_key=idempotency_key
        )

    def play(self, run_id: str, done: Actions) -> Reaction:
        return self._one(Reaction, "POST /v1/runs/{}/play", run_id, body=done.model_dump())

    def engines(self) -> Rows[OfferedEngine]:
        return self._rows(OfferedEngine, "GET /v1/engines")

    def list(self, limit: int | None = None) -> Rows[RunSummary]:
        return self._rows(RunSummary, "GET /v1/runs", query={"limit": limit})

    def get(self, run_id: str) -> RunSummary:
        return self._one(RunSummary, "GET /v1/runs/{}", run_id)

    def manifest(self, run_id: str) -> Manifest | BlindManifest:
        return self._one(Manifest | BlindManifest, "GET /v1/runs/{}/manifest", run_id)

    def case_ids(self, run_id: str) -> RunCaseIds:
        return self._one(RunCaseIds, "GET /v1/runs/{}/cases", run_id)

    def results(self, run_id: str, case_id: str | None = None) -> Rows[RunResult]:
        """While the run is blind, `detail` and `reported_model` are empty."""
        return self._rows(RunResult, "GET /v1/runs/{}/results", run_id, query={"case_id": case_id})

    def cancel(self, run_id: str) -> RunSummary:
        return self._one(RunSummary, "POST /v1/runs/{}/cancel", run_id)

    def resume(self, run_id: str, allowance: Allowance) -> RunSummary:
        return self._one(RunSummary, "POST /v1/runs/{}/resume", run_id, body=allowance)

    def review(self, run_id: str, *, everything: bool = False) -> QueuedOutputs:
        return self._one(QueuedOutputs, "POST /v1/runs/{}/review", run_id, query={"everything": everything})

    def regrade(self, run_id: str, checks_from: str | None = None) -> RunSummary:
        return self._one(RunSummary, "POST /v1/runs/{}/regrade", run_id, query={"checks_from": checks_from})


class ShadowCalls(Calls):
    def start(self, wanted: NewShadow) -> ShadowSummary:
        return self._one(ShadowSummary, "POST /v1/shadows", body=wanted)

    def list(self) -> Rows[ShadowSummary]:
        return self._rows(ShadowSummary, "GET /v1/shadows")

    def stop(self, name: str) -> ShadowSummary:
        return self._one(ShadowSummary, "POST /v1/shadows/{}/stop", name)
