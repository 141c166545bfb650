"""Saying when a holdout sealed far fewer cases than were asked for, and why."""

from collections import Counter
from collections.abc import Collection, Mapping

from casemill_contracts.api.snapshots import SnapshotFacts

_ENOUGH = 0.75
"""Of the share that was asked for."""


def shortfall(snapshot: SnapshotFacts) -> str | None:
    if not (share := snapshot.manifest.split_rule.get("holdout")):
        return None
    sealed, wanted = snapshot.manifest.profile["split"].get("holdout", 0), round(share * snapshot.cases)
    if sealed >= _ENOUGH * wanted:
        return None
    return (
        f"The holdout could seal only {sealed:,} of {snapshot.cases:,} cases, "
        f"where {share * 100:g}% would be about {wanted:,}."
    )


def why_few(
    case_ids: Collection[str], group_of: Mapping[str, str], seen: Collection[str], trained: Collection[str]
) -> str:
    """`seen` are the cases that can no longer be sealed, the `trained` among them."""
    closed = {group_of[case] for case in seen if case in group_of}
    free = Counter(group_of[case] for case in case_ids if group_of[case] not in closed)
    known = [case for case in case_ids if case in seen]
    taught = sum(case in trained for case in known)
    causes = {
        "already open in an earlier snapshot": len(known) - taught,
        "used for training": taught,
        "tied to such a case by session, user or wording": len(case_ids) - len(known) - free.total(),
    }
    barred = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
    largest = max(free.values(), default=0)
    drawn = f"{free.total():,} in {len(free):,} group{'s' * (len(free) != 1)}, the largest of {largest:,}"
    if not barred:
        return f"Cases of one session or user, and near-duplicates, are sealed together. There were {drawn}."
    return (
        f"These cases cannot be sealed: {barred}. {f'That left {drawn}. ' if free else ''}"
        "Add new cases, raise the share, or retire the earlier snapshots."
    )
