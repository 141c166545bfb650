"""The text-free facts of the label that stands for each sample, beside why the sample was drawn."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.review.labeling.consensus import consensus
from casemill.review.labeling.tables.drawn import PICKED
from casemill.review.labeling.tables.labels import COUNTED_LABELS, LabelRow
from casemill.review.sampling.public import OF_PERIOD, FrameRow, period


class SampleLabel(NamedTuple):
    sample_id: str
    passed: bool
    codes: Sequence[str] = ()
    critical: bool = False
    source: str = "human"
    guideline_version: str = ""
    versions: Sequence[str] = ()
    """Those of all its labels, including the ones that no longer stand."""
    frame_id: str = ""
    """Empty unless it was drawn for the estimate."""
    picked: bool = False
    trace_key: str = ""
    request_id: str = ""
    app: str = ""
    tenant: str = ""
    started: float = 0.0
    """When its request began, in seconds since 1970."""


def sample_labels(
    store: Store,
    frames: Sequence[FrameRow],
    since: datetime | None,
    until: datetime | None,
    *,
    version: str | None = None,
    only_picked: bool = False,
) -> list[SampleLabel]:
    """Of the samples that these frames drew, and of all others whose requests began in the period.

    A sample that has labels under `version` gets the one that would stand if it had no others.
    """
    parameters: dict[str, Any] = {name: at for name, at in (("since", since), ("until", until)) if at}
    tests = {"since": f"started_at >= {{since:{MOMENT}}}", "until": f"started_at < {{until:{MOMENT}}}"}
    drawn = " AND ".join(tests[name] for name in parameters) or "1"
    if frames:
        drawn, parameters = f"({drawn}) OR source_id IN {OF_PERIOD}", parameters | period(frames)
    wanted = f"sample_id IN (SELECT sample_id FROM draws WHERE {PICKED})" if only_picked else "1"
    sql = f"""
        SELECT standing.sample_id AS sample_id, toBool(passed) AS passed, codes, critical, source, guideline_version,
               versions, given.task_id AS task_id, frame_id, picked, facts.1 AS trace_key, facts.2 AS request_id,
               facts.3 AS app, facts.4 AS tenant, toUnixTimestamp64Micro(facts.5) / 1e6 AS started
        FROM (SELECT * FROM ({COUNTED_LABELS}) WHERE {wanted}) AS standing
        JOIN (
            SELECT label_id, task_id, guideline_version,
                   groupUniqArray(guideline_version) OVER (PARTITION BY task_id) AS versions
            FROM labels WHERE {wanted}
        ) AS given ON given.label_id = standing.label_id
        JOIN (
            SELECT sample_id, anyIf(source_id, purpose = 'estimate') AS frame_id, toBool(max({PICKED})) AS picked,
                   argMax((trace_key, request_id, app, tenant, started_at), drawn_at) AS facts
            FROM draws WHERE {wanted} GROUP BY sample_id HAVING max({drawn})
        ) AS drawn ON drawn.sample_id = standing.sample_id
    """
    found = {}
    for row in store.query(sql, **parameters):
        task_id = row.pop("task_id")
        found[task_id] = SampleLabel(**row)
    superseded = (
        task_id
        for task_id, label in found.items()
        if version in label.versions and version != label.guideline_version
    )
    under = defaultdict(list)
    for given in store.among(LabelRow, "task_id", superseded):
        if given.guideline_version == version:
            under[given.task_id].append(given)
    for task_id, labels in under.items():
        stood = consensus(labels, needed=1).label
        said = stood.model_dump(include={"codes", "critical", "source", "guideline_version"})
        found[task_id] = found[task_id]._replace(passed=stood.passed, **said)
    return list(found.values())


class LabelledPeriod(NamedTuple):
    labels: int
    first: datetime
    last: datetime


def labelled_period(store: Store) -> LabelledPeriod | None:
    """How many samples have a label, and when their requests began."""
    (row,) = store.query(f"""
        SELECT uniqExact(sample_id) AS labels, min(started_at) AS first, max(started_at) AS last FROM draws
        WHERE sample_id IN (SELECT sample_id FROM ({COUNTED_LABELS}))
    """)
    first, last = (datetime.fromisoformat(row[name]) for name in ("first", "last"))
    return LabelledPeriod(row["labels"], first, last) if row["labels"] else None


def versions_used(store: Store) -> list[str]:
    """The guideline's versions under which samples have labels, in the order of their first ones."""
    sql = "SELECT guideline_version FROM labels WHERE output_id = '' GROUP BY 1 ORDER BY min(at), 1"
    return [row["guideline_version"] for row in store.query(sql)]


def codes_offered(store: Store) -> dict[str, set[str]]:
    """By version, where that was recorded."""
    rows = store.query("SELECT version, codes FROM guidelines WHERE NOT recovered")
    return {row["version"]: set(row["codes"]) for row in rows}
