"""Each labeler's accuracy, consistency and pace."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.means import skewed_mean
from casemill.platform.stage import Context
from casemill.review.labeling.tables.labels import BLIND
from casemill.review.labeling.team.anchors import KNOWN
from casemill.review.labeling.team.pace import NEWEST, TIMED
from casemill.traffic.redaction.public import KEPT
from casemill_contracts.api.team import LabelerScore, ScoreFilter
from casemill_contracts.estimate import Estimate

_WANTED = "at >= {since:DateTime64(6, 'UTC')} AND has([guideline_version, ''], {version:String})"
_LABELS = f"""
    SELECT annotator, source, count() AS labels FROM labels
    WHERE revision = 1 AND {_WANTED} GROUP BY annotator, source
"""
_HIDDEN = f"""
    SELECT h.annotator AS annotator, source, countIf(answer = '') AS skipped,
           countIf(kind = 'anchor' AND answer != '' AND known != '') AS anchors,
           countIf(kind = 'anchor' AND answer != '' AND answer = known) AS correct,
           countIf(kind = 'anchor' AND answer = 'pass' AND known = 'fail') AS missed,
           countIf(kind = 'repeat' AND answer != '' AND earlier != '') AS repeats,
           countIf(kind = 'repeat' AND answer != '' AND answer = earlier) AS same
    FROM (
        SELECT source_id, annotator, source, kind, answer FROM hidden_tasks
        WHERE done AND {_WANTED} AND {KEPT}
            AND source_id NOT IN (SELECT task_id FROM task_states WHERE resting = 'rejected')
            AND NOT (kind = 'anchor' AND source_id IN (SELECT task_id FROM anchors WHERE state = 'void'))
    ) AS h
    LEFT JOIN ({KNOWN}) AS k ON k.source_id = h.source_id
    LEFT JOIN (
        SELECT task_id, annotator, toString(argMax(label, revision)) AS earlier FROM labels
        WHERE source = 'human' AND {BLIND} AND task_id IN (SELECT source_id FROM hidden_tasks WHERE kind = 'repeat')
        GROUP BY task_id, annotator
    ) AS own ON own.task_id = h.source_id AND own.annotator = h.annotator
    GROUP BY annotator, source
"""
_PACE = f"""
    SELECT annotator, source, groupArray(seconds) AS times
    FROM (SELECT * FROM ({TIMED}) WHERE {_WANTED} ORDER BY at DESC LIMIT {NEWEST} BY annotator, source)
    GROUP BY annotator, source
"""
_COUNTS = ("labels", "anchors", "correct", "missed", "repeats", "same", "skipped")


def scores(context: Context, wanted: ScoreFilter) -> list[LabelerScore]:
    """Each source is apart, so that a program that runs under someone's name is not taken for them."""
    since, version = context.now() - timedelta(days=wanted.days), wanted.guideline_version or ""
    found: dict[tuple[str, str], dict[str, Any]] = defaultdict(
        lambda: dict.fromkeys(_COUNTS, 0) | {"times": []}
    )
    for sql in (_LABELS, _HIDDEN, _PACE):
        for row in context.store.query(sql, since=since, version=version):
            found[row["annotator"], row["source"]] |= row
    return [_score(**found[key]) for key in sorted(found)]


def _score(correct: int, same: int, times: list[float], **facts: Any) -> LabelerScore:
    return LabelerScore(
        **facts,
        accuracy=_share(correct, facts["anchors"]),
        consistency=_share(same, facts["repeats"]),
        timed=len(times),
        seconds=skewed_mean(times),
    )


def _share(hits: int, trials: int) -> Estimate | None:
    return Estimate(hits / trials, *clopper_pearson(hits, trials)) if trials else None
