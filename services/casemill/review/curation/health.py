"""Whether a snapshot still stands for production: coverage, stale cases and holdout exposure."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.review.curation.case_topics import topics_of_cases
from casemill.review.curation.reasons import summaries_for
from casemill.review.curation.tables import snapshots
from casemill.review.curation.tables.cases import CaseRow, CaseSummary
from casemill.review.curation.tables.snapshots import Member, SnapshotRow
from casemill.traffic.assembly.public import topic_sql
from casemill.traffic.redaction.public import typed_reason
from casemill_contracts.api.snapshots import Coverage, SnapshotHealth, StaleCase
from casemill_contracts.dimensions import OF_CASES, TOPIC
from casemill_contracts.outputs import Output

_GAP_FROM_SHARE = 0.01
_THIN_RATIO = 0.25


def health(caller: Caller, snapshot: SnapshotRow) -> SnapshotHealth:
    store, today = caller.context.store, caller.context.now().date()
    members, known = snapshots.members(store, snapshot.snapshot_id), summaries_for(caller)
    present = [(member, known[member.case_id]) for member in members if member.case_id in known]
    real = [case for _, case in present if not case.synthetic]
    texts = [case for _, case in snapshots.read_cases(store, members)]
    return SnapshotHealth(
        **dict(snapshots.trust_in(store, snapshot.snapshot_id)),
        snapshot_id=snapshot.snapshot_id,
        cases=snapshot.cases,
        coverage=coverage(
            recent_traffic(caller.context),
            real,
            topics_of_cases(caller.context, texts),
            {case.case_id: _tools_of(case) for case in texts},
        ),
        stale=[
            StaleCase(case_id=member.case_id, case_version=member.case_version, why=why)
            for member, case in present
            if (why := _staleness(member, case, today))
        ],
        exposure=[
            mark.model_copy(update={"reason": typed_reason(caller, mark.reason)})
            for mark in snapshots.marks_of(store, snapshot.snapshot_id)
            if mark.kind in ("run", "view", "opened")
        ],
    )


def coverage(
    traffic: dict[tuple[str, str], int],
    members: list[CaseSummary],
    topics: Mapping[str, str],
    tools: Mapping[str, set[str]],
) -> list[Coverage]:
    total = sum(count for (name, _), count in traffic.items() if name == "app")
    counts = Counter(
        pair
        for case in members
        for pair in {*case.slices.items(), *(("tool", name) for name in tools.get(case.case_id, ()))}
    )
    counts.update((TOPIC, topics[case.case_id]) for case in members if case.case_id in topics)
    rows = []
    for (name, value), requests in traffic.items():
        share, among_cases = requests / total, counts[name, value] / max(len(members), 1)
        if value and (share >= _GAP_FROM_SHARE or among_cases):
            rows.append(
                Coverage(
                    slice=f"{name}={value}",
                    requests=requests,
                    traffic_share=share,
                    cases=counts[name, value],
                    case_share=among_cases,
                    gap=share >= _GAP_FROM_SHARE and among_cases < share * _THIN_RATIO,
                )
            )
    return rows


def _tools_of(case: CaseRow) -> set[str]:
    """Its slices name only the first."""
    required = (check.name for check in case.expectation.required if check.type == "tool_call")
    return {*required, *(call.name for call in Output.recorded(case.conversation).calls)}


def _staleness(member: Member, latest: CaseSummary, today: date) -> str | None:
    if latest.state != "accepted":
        return f"now {latest.state.replace('_', ' ')}: {latest.reason}"
    if latest.case_version > member.case_version:
        return f"superseded by version {latest.case_version}"
    return f"its review was due on {latest.review_on}" if latest.review_on < today else None


RECENT_DAYS = 7
_FIELDS = ", ".join(f"('{name}', {name})" for name in OF_CASES if name != "tool")
_TOOLS = "arrayMap(tool -> ('tool', toString(tool)), arrayDistinct(tools))"


def recent_traffic(context: Context) -> dict[tuple[str, str], int]:
    """Requests by slice name and value, over the last days before the latest one arrived."""
    parameters: dict[str, Any] = {}
    topic = topic_sql(context, parameters)
    rows = context.store.query(
        f"""
        SELECT slice.1 AS name, slice.2 AS value, count() AS requests FROM requests
        ARRAY JOIN arrayConcat([{_FIELDS}, ('{TOPIC}', {topic})], {_TOOLS}) AS slice
        WHERE arrived_at > (SELECT max(arrived_at) FROM requests) - INTERVAL {RECENT_DAYS} DAY
        GROUP BY name, value ORDER BY name, requests DESC
        """,
        **parameters,
    )
    return {(row["name"], row["value"]): row["requests"] for row in rows}
