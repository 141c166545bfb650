"""Draws, samples and frames."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.sampling import (
    Draw,
    DrawFilter,
    ExportedSample,
    Frame,
    ListedDraw,
    NewSamples,
    PickedRequest,
    TargetedDraw,
)


class SampleCalls(Calls):
    def draws(self, wanted: DrawFilter | None = None) -> Rows[ListedDraw]:
        return self._rows(ListedDraw, "GET /v1/draws", query=wanted)

    def draw(self, wanted: TargetedDraw) -> list[Draw]:
        return self._one(list[Draw], "POST /v1/draws", body=wanted)

    def add(self, wanted: NewSamples) -> list[PickedRequest]:
        return self._one(list[PickedRequest], "POST /v1/samples", body=wanted)

    def export(self, wanted: DrawFilter | None = None) -> Rows[ExportedSample]:
        return self._rows(ExportedSample, "GET /v1/samples", query=wanted)

    def frames(self) -> Rows[Frame]:
        return self._rows(Frame, "GET /v1/frames")

    def seal_now(self) -> list[Frame]:
        return self._one(list[Frame], "POST /v1/frames")
