"""Making a snapshot: prepare its members, validate them, then commit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from casemill.lib.errors import BadInput, Unavailable
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.review.curation import checks, groups, holdouts, rechecking, rulings
from casemill.review.curation.candidates import hash_of
from casemill.review.curation.links import led_to
from casemill.review.curation.tables import cases, corpora, sealing, snapshots
from casemill.review.curation.tables.cases import CaseRow, CaseSummary, DecisionRow
from casemill.review.curation.tables.snapshots import Member, SnapshotMarkRow, SnapshotRow
from casemill_contracts.api.cases import CaseKey
from casemill_contracts.api.snapshots import SnapshotManifest, Split


@dataclass(frozen=True)
class Draft:
    keys: Collection[CaseKey]
    parents: tuple[str, ...]
    selection: dict[str, str]
    shares: Mapping[str, float]
    removed: Mapping[str, int] = field(default_factory=dict)


class Placement(NamedTuple):
    """The cases that count when groups are formed, and those whose side of the holdout is settled."""

    cases: list[CaseSummary]
    sealed: set[str]
    seen: set[str]


def placement(store: Store, also: Collection[str] = ()) -> Placement:
    sealed = set(sealing.sealed(store))
    seen = {member.case_id for member in snapshots.live_members(store)} - sealed
    seen |= sealing.opened_cases(store) | corpora.trained_cases(store)
    # A rejected copy of "thank you" must not tie every session that says it into one group.
    wanted = sealed | seen | set(also)
    counted = [c for c in cases.summaries(store).values() if c.state == "accepted" or c.case_id in wanted]
    return Placement(counted, sealed, seen)


def make(context: Context, draft: Draft, by: str) -> SnapshotRow:
    """The caller holds the editor's lock. The same cases under the same rules give the same snapshot."""
    store = context.store
    context.pipeline.commit("curation.recheck", rechecking.recheck(context))
    removed = Counter(draft.removed)
    kept = _admitted(context, draft.keys, removed)
    placed = placement(store, [case.case_id for case, _ in kept])
    together = groups.groups(placed.cases, by_user=True)
    splits = groups.assign(together, draft.shares, placed.sealed, placed.seen)
    removed["ties_holdout_to_other_splits"] = sum(case.case_id not in splits for case, _ in kept)
    kept = [(case, decision) for case, decision in kept if case.case_id in splits]
    why_few = holdouts.why_few(
        [case.case_id for case, _ in kept], together, placed.seen, corpora.trained_cases(store)
    )
    _require_cases([splits[case.case_id] for case, _ in kept], draft, removed, why_few)
    group_of = groups.groups(placed.cases, by_user=False)
    members = [
        Member(
            **case.model_dump(include={"case_id", "case_version", "content_hash"}),
            snapshot_id="",
            group_id=group_of[case.case_id],
            split=splits[case.case_id],
        )
        for case, _ in kept
    ]
    manifest = SnapshotManifest(
        members_hash=members_hash(members),
        parents=draft.parents,
        selection=draft.selection,
        split_rule=dict(draft.shares),
        corpora=tuple(version.label for version in corpora.ready_corpora(store)),
        checks=_tally((check.name, check.outcome) for _, decision in kept for check in decision.checks),
        profile=_profile([case for case, _ in kept], members),
        removed=dict(+removed),
    )
    row = _commit(context, manifest, members, [case for case, _ in kept], by)
    if holdouts.shortfall(row):
        # Beside the manifest, since the same cases must give the same hash whatever was seen by then.
        store.insert(
            [
                SnapshotMarkRow(
                    snapshot_id=row.snapshot_id, kind="few_sealed", reason=why_few, at=context.now()
                )
            ]
        )
    return row


def _admitted(
    context: Context, keys: Collection[CaseKey], removed: Counter[str]
) -> list[tuple[CaseRow, DecisionRow]]:
    ids = [case_id for case_id, _ in keys]
    rows, histories = cases.versions(context.store, ids), cases.histories(context.store, ids)
    standing = {decision.key: decision for history in histories.values() for decision in history}
    labels = {case.case_id: case.label_id for case in rows.values()}
    kept = []
    for key in sorted(keys):
        case, decision = rows.get(key), standing.get(key)
        if case is None or decision is None:
            removed["erased_or_withdrawn"] += 1
        elif decision.state != "accepted":
            removed[decision.summary] += 1
        elif out := rulings.exclusion(histories[case.case_id]):
            removed[out.state] += 1
        elif labels[case.case_id] != case.label_id or _is_disputed(histories[case.case_id][-1]):
            removed["label_changed"] += 1  # an earlier version may expect an answer that has since failed
        elif checks.permitted_use(case, context.settings.curation).outcome == "failed":
            removed["rejected: permitted_use"] += 1
        elif hash_of(case) != case.content_hash:
            removed["damaged"] += 1
        else:
            kept.append((case, decision))
    return kept


def _is_disputed(decision: DecisionRow) -> bool:
    return any((each.name, each.outcome) == ("label_agreement", "could_not_run") for each in decision.checks)


def _require_cases(splits: Sequence[Split], draft: Draft, removed: Counter[str], why_few: str) -> None:
    if not splits:
        why = ", ".join(f"{count:,} {rule.replace('_', ' ')}" for rule, count in (+removed).items())
        raise BadInput(
            f"No accepted case is left for a snapshot{f' ({why})' if why else ''}. "
            "Label samples or import cases, and see `casemill cases list`."
        )
    if (
        draft.shares.get("holdout")
        and "holdout" not in splits
        and not draft.selection.keys() & {"merge", "diff"}
    ):
        raise BadInput(f"No group fell into the holdout. {why_few}")


def members_hash(members: Iterable[Member]) -> str:
    return content_hash([m.model_dump(exclude={"snapshot_id"}) for m in sorted(members, key=lambda m: m.key)])


def _tally(pairs: Iterable[tuple[str, str]]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for (name, value), count in Counter(pairs).most_common():
        counts[name][value] = count
    return dict(counts)


def _profile(rows: Sequence[CaseRow], members: Sequence[Member]) -> dict[str, dict[str, int]]:
    sizes = Counter(member.group_id for member in members)
    facts: list[tuple[str, str]] = [("split", member.split) for member in members]
    for case in rows:
        labelled = "passed sample" if case.recording_passed else "failed sample"
        origin = labelled if case.label_id else "unlabelled request" if case.is_picked else "written"
        facts += [
            ("tier", case.tier),
            ("risk", case.risk),
            ("origin", "synthetic" if case.synthetic else origin),
        ]
        facts += [(f"slice {name}", value) for name, value in case.slices.items()]
    return _tally(facts) | {"groups": {"count": len(sizes), "largest": max(sizes.values())}}


def _commit(
    context: Context, manifest: SnapshotManifest, members: Sequence[Member], rows: Sequence[CaseRow], by: str
) -> SnapshotRow:
    store = context.store
    if existing := _same_as_parent(store, manifest):
        return existing
    digest = content_hash(manifest)
    snapshot_id = f"snap_{digest[:20]}"
    if snapshots.trust_in(store, snapshot_id).retired:
        revived = manifest.model_copy(update={"parents": (*manifest.parents, snapshot_id)})
        return _commit(context, revived, members, rows, by)
    store.insert(member.model_copy(update={"snapshot_id": snapshot_id}) for member in members)
    snapshots.keep_text_of_live(store, snapshot_id)
    if members_hash(snapshots.members(store, snapshot_id)) != manifest.members_hash:
        raise Unavailable("The snapshot's cases were not stored correctly, so it was not made. Try again.")
    made = Ref("snapshot", snapshot_id)
    links = [Link(made, Ref("snapshot", parent)) for parent in manifest.parents]
    links += [led_to(case, made, member.split) for case, member in zip(rows, members, strict=True)]
    row = SnapshotRow(
        snapshot_id=snapshot_id,
        content_hash=digest,
        cases=len(members),
        manifest=manifest,
        created_at=context.now(),
        created_by=by,
    )
    context.pipeline.commit("curation.snapshot", Outcome(links=links, marks=[row]))
    return snapshots.find(store, snapshot_id)


def _same_as_parent(store: Store, manifest: SnapshotManifest) -> SnapshotRow | None:
    if len(manifest.parents) != 1:
        return None
    parent = snapshots.find(store, manifest.parents[0])
    same = parent.manifest == manifest.model_copy(update={"parents": parent.manifest.parents})
    return parent if same and not snapshots.trust_in(store, parent.snapshot_id).retired else None
