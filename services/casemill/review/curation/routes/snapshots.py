"""The API for snapshots and aliases."""

from collections.abc import Callable

from fastapi import APIRouter

from casemill.lib.errors import Conflict, NotFound
from casemill.platform.web.auth import Caller, Curator, TextReader, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.curation import aliases, drafts
from casemill.review.curation.describing import described
from casemill.review.curation.editing import Editor
from casemill.review.curation.health import health
from casemill.review.curation.snapshots import Draft, make
from casemill.review.curation.tables import snapshots
from casemill.review.curation.tables.snapshots import SnapshotMarkRow
from casemill.review.curation.written import exported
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

router = APIRouter(prefix="/v1", tags=["snapshots"])


def _publish(caller: Caller, alias: str | None, draft: Callable[[], Draft]) -> Snapshot:
    if alias is not None:
        aliases.check_name(alias)
    with caller.context.shared(Editor).lock:
        row = make(caller.context, draft(), caller.name)
        caller.audit("snapshot.create", [row.snapshot_id])
        if alias:
            aliases.point(caller, alias, row.snapshot_id)
    return described(caller.context.store, [row])[0]


@router.post("/snapshots")
def create_snapshot(new: NewSnapshot, caller: Curator) -> Snapshot:
    """Freeze the accepted cases. The alias's current snapshot becomes the parent, and the alias moves."""
    store = caller.context.store
    return _publish(
        caller, new.alias, lambda: drafts.selected(store, new, aliases.target(caller, new.alias or ""))
    )


@router.post("/snapshot-combinations")
def combine_snapshots(wanted: Combination, caller: Curator) -> Snapshot:
    """Make a snapshot of the cases of two, or of those that the second added or edited."""
    store, combine = caller.context.store, {"merge": drafts.merged, "diff": drafts.difference}[wanted.how]
    first, second = snapshots.find(store, wanted.first), snapshots.find(store, wanted.second)
    return _publish(caller, wanted.alias, lambda: combine(store, first, second))


@router.get("/snapshots")
def list_snapshots(caller: Viewer) -> JsonLines[Snapshot]:
    """Every snapshot, newest first."""
    store = caller.context.store
    return JsonLines[Snapshot](described(store, snapshots.newest_first(store)))


@router.get("/snapshots/{name}")
def show_snapshot(name: str, caller: Viewer) -> Snapshot:
    """A snapshot's manifest, and how far it can be trusted today."""
    return described(caller.context.store, [snapshots.find(caller.context.store, name)])[0]


@router.get("/snapshots/{name}/health")
def snapshot_health(name: str, caller: Viewer) -> SnapshotHealth:
    """Coverage of recent traffic, stale cases and the holdout's exposure."""
    return health(caller, snapshots.find(caller.context.store, name))


@router.get("/snapshots/{name}/changes")
def snapshot_changes(name: str, since: str, caller: Viewer) -> JsonLines[MemberChange]:
    """The cases in which it differs from an earlier snapshot."""
    store = caller.context.store
    return JsonLines[MemberChange](
        list(drafts.changes(store, snapshots.find(store, since), snapshots.find(store, name)))
    )


@router.get("/snapshots/{name}/cases")
def export_snapshot(name: str, caller: TextReader) -> JsonLines[SnapshotCase]:
    """Its cases, for evaluation only. The holdout comes only as `NAME:holdout`, which counts as a view."""
    store = caller.context.store
    readable = snapshots.read_cases(store, snapshots.resolve_set(store, name).members)
    caller.audit("case.export", (case.case_id for _, case in readable))
    return JsonLines[SnapshotCase](
        SnapshotCase(
            **dict(exported(case)),
            snapshot_id=member.snapshot_id,
            group_id=member.group_id,
            split=member.split,
        )
        for member, case in readable
    )


@router.post("/snapshots/{name}/marks")
def mark_snapshot(name: str, mark: NewMark, caller: Curator) -> Snapshot:
    """Open its holdout for debugging, for ever, or retire it so that its cases' text can expire."""
    context, store = caller.context, caller.context.store
    with context.shared(Editor).lock:
        row = snapshots.find(store, name)
        if mark.kind == "opened" and snapshots.trust_in(store, row.snapshot_id).holdout == "none":
            raise Conflict("That snapshot has no holdout.")
        reason = context.redactor.text(mark.reason, deep=True)  # first: the form may come back unsaved
        caller.audit(f"snapshot.{mark.kind}", [row.snapshot_id])
        store.insert(
            [
                SnapshotMarkRow(
                    snapshot_id=row.snapshot_id,
                    kind=mark.kind,
                    reason=reason,
                    by=caller.name,
                    at=context.now(),
                )
            ]
        )
        snapshots.keep_text_of_live(store)
    return described(store, [row])[0]


@router.put("/aliases/{alias}")
def move_alias(alias: str, target: AliasTarget, caller: Curator) -> AliasMove:
    """Point an alias at a snapshot. A new alias is a branch."""
    with caller.context.shared(Editor).lock:
        return aliases.point(caller, alias, snapshots.find(caller.context.store, target.snapshot).snapshot_id)


@router.post("/aliases/{alias}/rollback")
def roll_alias_back(alias: str, caller: Curator) -> AliasMove:
    """Undo the alias's latest move that has not been undone."""
    with caller.context.shared(Editor).lock:
        return aliases.roll_back(caller, alias)


@router.get("/aliases/{alias}")
def alias_history(alias: str, caller: Viewer) -> JsonLines[AliasMove]:
    """Every move of an alias, oldest first."""
    if history := snapshots.alias_history(caller.context.store, alias):
        return JsonLines[AliasMove](history)
    raise NotFound("There is no such alias. `casemill snapshot list` shows them.")
