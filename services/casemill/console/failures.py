"""What to fix first: the ranked failures, with the cases that stand against them and examples to read."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from casemill.lib.formatting.measures import FORMATS
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller, Viewer
from casemill.platform.web.pages import page
from casemill.platform.web.paging import paged
from casemill.platform.web.scope import InView, scoped
from casemill.release.replay.public import candidate_outcomes, last_run, run_summaries
from casemill.review.curation import public as curation
from casemill.review.labeling.public import versions_used
from casemill.review.quality.public import ranked_failures
from casemill.traffic.redaction.public import openings
from casemill_contracts.api.failures import (
    Failure,
    FailureBy,
    FailureCoverage,
    FailureQuery,
    Failures,
    LastRun,
    RunOutcomes,
)
from casemill_contracts.api.labels import LabelSource

router = APIRouter(tags=["sampling"])

_ROWS, _EXAMPLES = 10, 2
_BY: tuple[FailureBy, ...] = get_args(FailureBy)


@router.get("/v1/failures")
def failures(query: Annotated[FailureQuery, Query()], caller: Viewer) -> Failures:
    """Failure codes and topics, ranked by the failing requests that they stand for.

    Examples have their first words for a role that may read text, which is audited.
    """
    found = _covered(caller.context, query)
    ranked = {by: [row for row in found.rows if row.dimension == by] for by in query.by}
    rows = [row for each in ranked.values() for row in each[: query.limit]]
    opened = _openings(caller, rows)

    def with_text(row: Failure) -> Failure:
        examples = (each.model_copy(update={"opening": opened.get(each.trace_key)}) for each in row.examples)
        return row.model_copy(update={"examples": tuple(examples)})

    left_out = {by: len(each) - query.limit for by, each in ranked.items() if len(each) > query.limit}
    return found.model_copy(update={"rows": list(map(with_text, rows)), "left_out": left_out})


@router.get("/failures", include_in_schema=False)
@scoped()
def failures_page(
    request: Request,
    caller: Viewer,
    view: InView,
    source: LabelSource | None = None,
    guideline_version: Annotated[str | None, Query(max_length=100)] = None,
    snapshot: Annotated[str | None, Query(max_length=200)] = None,
) -> Response:
    query = FailureQuery(
        app=view.app,
        since=view.since,
        until=view.until,
        source=source,
        guideline_version=guideline_version,
        snapshot=snapshot,
        examples=_EXAMPLES,
    )
    found = _covered(caller.context, query)
    lists = {
        by: paged(request, [row for row in found.rows if row.dimension == by], f"{by}_page", size=_ROWS)
        for by in _BY
    }
    return page(
        request,
        "console/failures.html",
        found=found,
        query=query,
        lists=lists,
        openings=_openings(caller, [row for rows in lists.values() for row in rows]),
        versions=versions_used(caller.context.store),
        points=FORMATS["pass_rate"].change,
    )


def _openings(caller: Caller, rows: Sequence[Failure]) -> dict[str, str]:
    keys = {example.trace_key for row in rows for example in row.examples}
    return openings(caller, keys) if keys else {}


def _covered(context: Context, query: FailureQuery) -> Failures:
    store = context.store
    snapshot = (
        curation.find_snapshot(store, query.snapshot) if query.snapshot else curation.current_snapshot(store)
    )
    sealed = curation.sealed_ids(store)
    found = ranked_failures(context, query, hidden=sealed)
    run = (snapshot and last_run(store, snapshot.snapshot_id)) or (
        None if query.snapshot else last_run(store, None)
    )
    outcomes = {k: v for k, v in candidate_outcomes(store, run).items() if k not in sealed} if run else {}

    cases = curation.covering_cases(store, snapshot.snapshot_id if snapshot else "") if found.rows else []
    cases = [case for case in cases if not query.app or case.app in (query.app, "")]
    by_topic = any(row.dimension == "topic" for row in found.rows)
    topics = curation.topics_covered(context, cases) if by_topic else {}
    against = defaultdict(list)
    for case in cases:
        for code in case.codes:
            against["code", code].append(case)
        against["topic", topics.get(case.case_id, "")].append(case)
    rows = [
        row.model_copy(update={"coverage": _coverage(against[row.dimension, row.value or ""], outcomes)})
        for row in found.rows
    ]
    last = run and LastRun(
        run_id=run.run_id,
        snapshot_id=run.manifest.source.snapshot_id,
        candidate=run_summaries(context, [run])[0].candidate.name,
        created_at=run.created_at,
    )
    return found.model_copy(
        update={"rows": rows, "snapshot_id": snapshot and snapshot.snapshot_id, "last_run": last}
    )


def _coverage(cases: Sequence[curation.CoveringCase], outcomes: Mapping[str, str]) -> FailureCoverage:
    states, splits = Counter(case.state for case in cases), Counter(case.split for case in cases)
    ran = Counter(outcomes[case.case_id] for case in cases if case.case_id in outcomes)
    return FailureCoverage(
        cases=states["accepted"],
        in_review=states["in_review"] + states["candidate"],
        in_snapshot=len(cases) - splits[""] - splits["holdout"],
        held_out=splits["holdout"],
        last_run=RunOutcomes(**{name: ran[name] for name in RunOutcomes.model_fields}) if ran else None,
    )
