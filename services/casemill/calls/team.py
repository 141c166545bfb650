"""The labeling team: its guideline, its queues, and how well its people label."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.leases import Done
from casemill_contracts.api.team import (
    Anchor,
    AnnotatorAgreement,
    Guideline,
    GuidelineEdit,
    LabelerScore,
    NewAnchor,
    QueueEdit,
    QueueFacts,
    QueueStatus,
    Retirement,
    ScoreFilter,
    Settled,
    SettlingOrder,
    UnsettledTask,
)


class TeamCalls(Calls):
    def agreement(self, guideline_version: str | None = None) -> Rows[AnnotatorAgreement]:
        return self._rows(
            AnnotatorAgreement, "GET /v1/labels/agreement", query={"guideline_version": guideline_version}
        )

    def guidelines(self) -> Rows[Guideline]:
        return self._rows(Guideline, "GET /v1/guidelines")

    def edit_guideline(self, edit: GuidelineEdit) -> Guideline:
        return self._one(Guideline, "POST /v1/guidelines", body=edit)

    def anchors(self) -> Rows[Anchor]:
        return self._rows(Anchor, "GET /v1/anchors")

    def add_anchor(self, wanted: NewAnchor) -> Anchor:
        return self._one(Anchor, "POST /v1/anchors", body=wanted)

    def retire_anchor(self, key: str, *, void: bool = False) -> Anchor:
        return self._one(Anchor, "POST /v1/anchors/{}/retirement", key, body=Retirement(void=void))

    def labelers(self, wanted: ScoreFilter | None = None) -> Rows[LabelerScore]:
        return self._rows(LabelerScore, "GET /v1/labelers", query=wanted)

    def queues(self) -> Rows[QueueStatus]:
        return self._rows(QueueStatus, "GET /v1/queues")

    def save_queue(self, edit: QueueEdit) -> QueueFacts:
        return self._one(QueueFacts, "POST /v1/queues", body=edit)

    def remove_queue(self, name: str, *, revision: int | None = None) -> Done:
        return self._one(Done, "DELETE /v1/queues/{}", name, query={"revision": revision})

    def unsettled(self) -> Rows[UnsettledTask]:
        return self._rows(UnsettledTask, "GET /v1/unsettled-tasks")

    def settle(self, wanted: SettlingOrder) -> Settled:
        return self._one(Settled, "POST /v1/settlements", body=wanted)
