"""Snapshots and their aliases. A `name` is an id or an alias."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.snapshots import (
    AliasMove,
    AliasTarget,
    Combination,
    MemberChange,
    NewMark,
    NewSnapshot,
    Snapshot,
    SnapshotCase,
    SnapshotHealth,
)


class SnapshotCalls(Calls):
    def create(self, wanted: NewSnapshot) -> Snapshot:
        return self._one(Snapshot, "POST /v1/snapshots", body=wanted)

    def combine(self, wanted: Combination) -> Snapshot:
        return self._one(Snapshot, "POST /v1/snapshot-combinations", body=wanted)

    def list(self) -> Rows[Snapshot]:
        return self._rows(Snapshot, "GET /v1/snapshots")

    def get(self, name: str) -> Snapshot:
        return self._one(Snapshot, "GET /v1/snapshots/{}", name)

    def health(self, name: str) -> SnapshotHealth:
        return self._one(SnapshotHealth, "GET /v1/snapshots/{}/health", name)

    def changes(self, name: str, since: str) -> Rows[MemberChange]:
        return self._rows(MemberChange, "GET /v1/snapshots/{}/changes", name, query={"since": since})

    def cases(self, name: str) -> Rows[SnapshotCase]:
        return self._rows(SnapshotCase, "GET /v1/snapshots/{}/cases", name)

    def mark(self, name: str, mark: NewMark) -> Snapshot:
        return self._one(Snapshot, "POST /v1/snapshots/{}/marks", name, body=mark)

    def move_alias(self, alias: str, target: AliasTarget) -> AliasMove:
        return self._one(AliasMove, "PUT /v1/aliases/{}", alias, body=target)

    def roll_alias_back(self, alias: str) -> AliasMove:
        return self._one(AliasMove, "POST /v1/aliases/{}/rollback", alias)

    def alias_history(self, alias: str) -> Rows[AliasMove]:
        return self._rows(AliasMove, "GET /v1/aliases/{}", alias)
