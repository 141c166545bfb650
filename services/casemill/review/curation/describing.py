"""Snapshots as the API and the pages show them."""

from collections.abc import Sequence

from casemill.platform.db.store import Store
from casemill.review.curation.holdouts import shortfall
from casemill.review.curation.tables import sealing, snapshots
from casemill.review.curation.tables.snapshots import SnapshotRow
from casemill_contracts.api.snapshots import Snapshot

_USUAL_CAUSE = "A group that was open in an earlier snapshot, or was trained on, cannot be sealed."


def described(store: Store, rows: Sequence[SnapshotRow]) -> list[Snapshot]:
    targets, critical = snapshots.aliases(store), sealing.sealed_critical(store)
    return [
        Snapshot(
            **dict(row),
            **dict(snapshots.trust_in(store, row.snapshot_id)),
            aliases=[alias for alias, target in targets.items() if target == row.snapshot_id],
            holdout_shortfall=_shortfall(store, row),
            sealed_critical=critical.get(row.snapshot_id, 0),
        )
        for row in rows
    ]


def _shortfall(store: Store, row: SnapshotRow) -> str | None:
    if (short := shortfall(row)) is None:
        return None
    causes = (mark.reason for mark in snapshots.marks_of(store, row.snapshot_id) if mark.kind == "few_sealed")
    return f"{short} {next(causes, _USUAL_CAUSE)}"
