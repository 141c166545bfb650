"""Which cases a run is made of: a snapshot's, or traffic."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from casemill.lib.errors import BadInput, TooLarge
from casemill.lib.graders.agreement import default_expectation
from casemill.lib.ids import content_hash
from casemill.platform.stage import Context
from casemill.release.replay.chosen import ChosenCases, slice_names, too_many
from casemill.release.replay.inferred import with_tools
from casemill.release.replay.limit import reweighted, within
from casemill.release.replay.tables.manifest import RunCase
from casemill.release.replay.traffic_sets import from_requests
from casemill.review.curation.public import (
    CaseRow,
    read_cases,
    resolve_set,
    topics_of_cases,
)
from casemill.review.sampling.public import production_weights
from casemill.traffic.assembly.public import stored_conditions
from casemill_contracts.api.cases import CRITICAL_TIERS
from casemill_contracts.api.replay import BEYOND_LIMIT, ERASED, CaseSource
from casemill_contracts.dimensions import TOPIC


def choose(
    context: Context,
    name: str,
    since: datetime | None,
    until: datetime | None,
    limit: int | None,
    where: Sequence[str] = (),
) -> ChosenCases:
    most = context.settings.replay.max_cases
    if (limit or 0) > most:
        raise TooLarge(f"A run takes at most {most:,} cases. Lower --limit, or raise replay.max_cases.")
    if name not in ("samples", "traffic") and (since or until):
        raise BadInput(
            "--since and --until go with `samples` or `traffic`.",
            console="Only samples and traffic can be narrowed by time or by conditions.",
        )
    if name == "yesterday":
        until = context.now().replace(hour=0, minute=0, second=0, microsecond=0)
        since = until - timedelta(days=1)
    if name in ("samples", "traffic", "yesterday"):
        source = CaseSource(
            where=stored_conditions(context, where),
            kind="samples" if name == "samples" else "traffic",
            name=name,
            since=since,
            until=until,
            limit=limit,
        )
        chosen = from_requests(context, source)
    elif where:
        raise BadInput(
            "Conditions go with `samples`, `traffic` or `yesterday`. A snapshot is replayed whole."
        )
    else:
        chosen = from_snapshot(context, name, limit)
    if len(chosen.cases) > most:
        raise too_many(most)
    return chosen


def from_snapshot(context: Context, name: str, limit: int | None) -> ChosenCases:
    case_set = resolve_set(context.store, name)
    members = sorted(case_set.members, key=lambda member: content_hash(member.case_id))
    readable = read_cases(context.store, members)
    weights = production_weights(context.store, (case.sample_id for _, case in readable))
    topics = topics_of_cases(context, (case for _, case in readable))
    cases = [
        of_case(
            case, member.group_id, weights.get(case.sample_id), context.now(), topics.get(case.case_id, "")
        )
        for member, case in readable
    ]
    # Tools are inferred from the whole set, so that a limit does not change what a case is offered.
    taken = within(with_tools(cases), limit, lambda case: case.critical)
    left_out = Counter({ERASED: len(members) - len(cases), BEYOND_LIMIT: len(cases) - len(taken)})
    source = CaseSource(
        kind="snapshot",
        name=name,
        snapshot_id=case_set.snapshot_id,
        snapshot_hash=case_set.snapshot.content_hash,
        limit=limit,
        left_out=dict(+left_out),
    )
    return ChosenCases(source, reweighted(taken, left_out[BEYOND_LIMIT]), case_set)


def is_critical(case: CaseRow) -> bool:
    return case.tier in CRITICAL_TIERS


def of_case(case: CaseRow, group_id: str, weight: float | None, now: datetime, topic: str = "") -> RunCase:
    defaults = case.recording_passed and case.expectation.is_empty
    return RunCase(
        **case.model_dump(include={"case_id", "case_version", "sample_id", "request_id", "tenant"}),
        run_id="",
        group_id=group_id,
        parent_id=case.parent_id,
        synthetic=case.synthetic,
        slices=slice_names({TOPIC: topic} | case.slices),
        high_risk=case.risk == "high",
        critical=is_critical(case),
        # A derived case shares its parent's sample, but stands for no traffic.
        weight=None if case.parent_id else weight,
        conversation=case.conversation,
        expectation=default_expectation(case.conversation) if defaults else case.expectation,
        stubs=case.stubs,
        shared_stubs=case.shared_stubs,
        created_at=now,
    )
