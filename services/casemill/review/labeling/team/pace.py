"""How long labels take: from the lease to the label, where that lease had not ended in between."""

from collections.abc import Sequence
from datetime import datetime

from casemill.lib.stats.means import skewed_mean
from casemill.platform.db.store import Store
from casemill.review.labeling.tables.labels import PROGRAMS
from casemill.review.labeling.tables.tasks import TaskCondition, TransitionRow
from casemill_contracts.estimate import Estimate

_LEASE_CHANGES = ("leased", "released", "skipped", "the lease expired")
NEWEST = 1000

TIMED = f"""
    SELECT annotator, source, l.sample_id AS sample_id, l.guideline_version AS guideline_version, l.at AS at,
           dateDiff('millisecond', t.at, l.at) / 1000 AS seconds
    FROM (
        SELECT task_id, sample_id, annotator, source, guideline_version, at FROM labels
        WHERE revision = 1 AND NOT deciding AND at >= {{since:DateTime64(6, 'UTC')}}
    ) AS l ASOF JOIN (
        SELECT task_id, actor, reason, at FROM task_transitions WHERE reason IN {_LEASE_CHANGES}
    ) AS t ON l.task_id = t.task_id AND l.at >= t.at
    WHERE t.reason = 'leased' AND t.actor = annotator
    UNION ALL
    SELECT annotator, source, sample_id, guideline_version, at, assumeNotNull(seconds) FROM hidden_tasks
    WHERE isNotNull(seconds) AND at >= {{since:DateTime64(6, 'UTC')}}
"""


def seconds_taken(steps: Sequence[TransitionRow], labelled_at: datetime) -> float | None:
    """For a hidden task, what `TIMED` works out for the others."""
    changes = [step for step in steps if step.reason in _LEASE_CHANGES and step.at <= labelled_at]
    return (
        (labelled_at - changes[-1].at).total_seconds() if changes and changes[-1].reason == "leased" else None
    )


def people_pace(store: Store, since: datetime, among: TaskCondition) -> Estimate | None:
    """The mean seconds of people's newest labels on these tasks."""
    sql = f"""
        SELECT seconds FROM ({TIMED}) WHERE source NOT IN {PROGRAMS} AND {among.sql}
        ORDER BY at DESC LIMIT {NEWEST}
    """
    return skewed_mean([row["seconds"] for row in store.query(sql, since=since, **among.parameters)])
