"""The queue's tasks, and the leases under which they are labelled."""

from collections.abc import Iterator

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.label_files import (
    ExportedTask,
    TaskExport,
)
from casemill_contracts.api.labels import Judgement, LabelSource
from casemill_contracts.api.leases import (
    Done,
    LabelSubmitted,
    LeaseOffer,
    LeaseRenewal,
    LeaseRequest,
    PrivacyFlag,
)
from casemill_contracts.api.tasks import (
    FlagOutcome,
    Rejection,
    ShownTask,
    TaskFilter,
    TaskOutcome,
    TaskSummary,
)


class TaskCalls(Calls):
    def list(self, wanted: TaskFilter | None = None) -> Rows[TaskSummary]:
        return self._rows(TaskSummary, "GET /v1/tasks", query=wanted)

    def export(self, limit: int | None = None) -> Rows[ExportedTask]:
        return self._rows(ExportedTask, "GET /v1/tasks/export", query={"limit": limit})

    def download(self, wanted: TaskExport) -> Iterator[bytes]:
        return self._file("GET /v1/tasks/export", query=wanted)

    def get(self, key: str) -> ShownTask:
        return self._one(ShownTask, "GET /v1/tasks/{}", key)

    def adjudicate(
        self,
        key: str,
        judgement: Judgement | None = None,
        *,
        take: str | None = None,
        guideline_version: str | None = None,
        seen: int | None = None,
    ) -> TaskOutcome:
        """In place of a judgement, `take` names a label or its annotator."""
        query = {"take": take, "guideline_version": guideline_version, "seen": seen}
        return self._one(
            TaskOutcome, "POST /v1/tasks/{}/adjudication", key, body=_whole(judgement), query=query
        )

    def correct(
        self,
        key: str,
        judgement: Judgement | None = None,
        *,
        take: str | None = None,
        guideline_version: str | None = None,
        seen: int | None = None,
        replaces: str | None = None,
    ) -> TaskOutcome:
        query = {"take": take, "guideline_version": guideline_version, "seen": seen, "replaces": replaces}
        return self._one(
            TaskOutcome, "POST /v1/tasks/{}/correction", key, body=_whole(judgement), query=query
        )

    def reject(self, key: str, rejection: Rejection, *, seen: int | None = None) -> TaskOutcome:
        return self._one(
            TaskOutcome, "POST /v1/tasks/{}/rejection", key, body=rejection, query={"seen": seen}
        )

    def flag(self, key: str, flag: PrivacyFlag | None = None) -> FlagOutcome:
        return self._one(FlagOutcome, "POST /v1/tasks/{}/privacy-flag", key, body=flag)


class LeaseCalls(Calls):
    def take(self, wanted: LeaseRequest | None = None) -> LeaseOffer:
        return self._one(LeaseOffer, "POST /v1/leases", body=wanted)

    def renew(self, lease_id: str) -> LeaseRenewal:
        return self._one(LeaseRenewal, "POST /v1/leases/{}/renew", lease_id)

    def release(self, lease_id: str, *, skip: bool = False) -> Done:
        return self._one(Done, "POST /v1/leases/{}/release", lease_id, query={"skip": skip})

    def unskip(self, lease_id: str) -> LeaseOffer:
        return self._one(LeaseOffer, "POST /v1/leases/{}/unskip", lease_id)

    def label(
        self,
        lease_id: str,
        judgement: Judgement,
        source: LabelSource = "human",
        *,
        amend: bool = False,
        revision: int | None = None,
    ) -> LabelSubmitted:
        return self._one(
            LabelSubmitted,
            "POST /v1/leases/{}/label",
            lease_id,
            body=_whole(judgement),
            query={"source": source, "amend": amend, "revision": revision},
        )

    def flag(self, lease_id: str, flag: PrivacyFlag | None = None) -> Done:
        return self._one(Done, "POST /v1/leases/{}/privacy-flag", lease_id, body=flag)


def _whole(judgement: Judgement | None) -> bytes | None:
    """With its defaults, since a check's `type` is one."""
    return judgement.model_dump_json().encode() if judgement else None
