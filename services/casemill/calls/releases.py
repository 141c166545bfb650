"""The record of releases."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.rollout import (
    CanaryAdvice,
    CanaryComparison,
    CanaryVerdict,
    NewMove,
    NewRelease,
    ReleaseChange,
    ReleaseTraffic,
    ShownRelease,
    TrackRecord,
)


class ReleaseCalls(Calls):
    def add(self, new: NewRelease) -> ShownRelease:
        return self._one(ShownRelease, "POST /v1/releases", body=new)

    def list(self) -> Rows[ShownRelease]:
        return self._rows(ShownRelease, "GET /v1/releases")

    def get(self, name: str) -> ShownRelease:
        return self._one(ShownRelease, "GET /v1/releases/{}", name)

    def move(self, name: str, move: NewMove) -> ShownRelease:
        return self._one(ShownRelease, "POST /v1/releases/{}/moves", name, body=move)

    def name_traffic(self, name: str, traffic: ReleaseTraffic) -> ShownRelease:
        return self._one(ShownRelease, "POST /v1/releases/{}/traffic", name, body=traffic)

    def roll_back(self, name: str, why: ReleaseChange) -> ShownRelease:
        return self._one(ShownRelease, "POST /v1/releases/{}/rollback", name, body=why)

    def canary(self, name: str, share: float | str | None = None) -> CanaryComparison:
        return self._one(CanaryComparison, "GET /v1/releases/{}/canary", name, query={"share": share})

    def verdict(self, name: str, share: float | str | None = None) -> CanaryAdvice:
        return self._one(CanaryAdvice, "GET /v1/releases/{}/verdict", name, query={"share": share})

    def confirm(self, name: str, wanted: CanaryVerdict, share: float | None = None) -> CanaryAdvice:
        """Raises `Conflict` unless that is the verdict."""
        return self._one(
            CanaryAdvice, "POST /v1/releases/{}/verdict/{}", name, wanted, query={"share": share}
        )

    def predictions(self, app: str = "") -> TrackRecord:
        return self._one(TrackRecord, "GET /v1/release-predictions", query={"app": app})
