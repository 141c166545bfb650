"""What goes into a new snapshot: a selection of cases, a merge, or a difference."""

from collections.abc import Iterator

from casemill.platform.db.store import Store
from casemill.review.curation.snapshots import Draft
from casemill.review.curation.tables import cases, snapshots
from casemill.review.curation.tables.cases import CaseSummary
from casemill.review.curation.tables.snapshots import SnapshotRow
from casemill_contracts.api.snapshots import CaseSelection, MemberChange


def _takes(selection: CaseSelection, case: CaseSummary) -> bool:
    return (
        (not selection.tiers or case.tier in selection.tiers)
        and (not selection.case_ids or case.case_id in selection.case_ids)
        and selection.slices.items() <= case.slices.items()
    )


def selected(store: Store, selection: CaseSelection, parent: str | None) -> Draft:
    known = cases.summaries(store)
    cases.require_known(selection.case_ids, known)
    keys = [case.key for case in known.values() if _takes(selection, case)]
    described = {"tiers": ", ".join(selection.tiers), "cases": str(len(selection.case_ids) or "")}
    described |= {f"slice {name}": value for name, value in selection.slices.items()}
    shares = {name: share for name in ("calibration", "holdout") if (share := getattr(selection, name))}
    return Draft(
        keys,
        parents=(parent,) if parent else (),
        selection={name: value for name, value in described.items() if value},
        shares=shares,
        removed={"not_selected": len(known) - len(keys)},
    )


def merged(store: Store, ours: SnapshotRow, theirs: SnapshotRow) -> Draft:
    """Of a case that both hold, the later version wins. The split rule is the first snapshot's."""
    keys = {m.key for side in (ours, theirs) for m in snapshots.members(store, side.snapshot_id)}
    newest = dict(sorted(keys))
    return Draft(
        list(newest.items()),
        parents=(ours.snapshot_id, theirs.snapshot_id),
        selection={"merge": "the cases of both parents"},
        shares=ours.manifest.split_rule,
        removed={"superseded": len(keys) - len(newest)},
    )


def changes(store: Store, old: SnapshotRow, new: SnapshotRow) -> Iterator[MemberChange]:
    before, after = (
        {m.case_id: m for m in snapshots.members(store, side.snapshot_id)} for side in (old, new)
    )
    for case_id in sorted(before | after):
        was, now = before.get(case_id), after.get(case_id)
        if was and now and (was.key, was.split) == (now.key, now.split):
            continue
        change = "added" if not was else "removed" if not now else "moved" if was.key == now.key else "edited"
        yield MemberChange(
            case_id=case_id,
            change=change,
            old_version=was.case_version if was else None,
            new_version=now.case_version if now else None,
            old_split=was.split if was else None,
            new_split=now.split if now else None,
        )


def difference(store: Store, old: SnapshotRow, new: SnapshotRow) -> Draft:
    keys = [
        (each.case_id, each.new_version)
        for each in changes(store, old, new)
        if each.new_version and each.change != "moved"
    ]
    return Draft(
        keys,
        parents=(old.snapshot_id, new.snapshot_id),
        selection={"diff": "the cases that the second parent added or edited"},
        shares=new.manifest.split_rule,
        removed={"unchanged": new.cases - len(keys)},
    )
