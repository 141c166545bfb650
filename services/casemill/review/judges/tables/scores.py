"""A judge's scores of a random share of each stratum, for the quality estimate. They hold no text."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.review.judges.tables.jobs import JobRow
from casemill.review.sampling.public import GROUP, OF_PERIOD, FrameRow, FrameStage, Slice, period
from casemill.traffic.assembly.public import SLICES
from casemill_contracts.columns import Dimension

_FIRST_PAUSE_SECONDS = 300


class ScoreRow(Row):
    """One judged request of a frame. Those drawn for labels are always among them."""

    table = Table(
        "judge_scores",
        owner="judges",
        order_by="frame_id, sample_id",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=("sample_id",),
    )
    frame_id: Dimension
    sample_id: str
    stratum: Dimension
    judge_id: Dimension
    passed: bool | None
    """Null if the judge could not tell, or gave no valid reply."""
    app: Dimension
    tenant: Dimension
    model: Dimension
    prompt_version: Dimension
    language: Dimension
    tools: tuple[str, ...]
    at: datetime


class ScoredFrame(Row):
    """A frame whose scores are all in. Half of them would not be a random share, so only these count."""

    table = Table(
        "judged_frames",
        owner="judges",
        order_by="frame_id",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    frame_id: str
    judge_id: Dimension
    at: datetime


class Scores(NamedTuple):
    """What a judge said of one stratum's requests in one slice."""

    slice: Slice
    frame_id: str
    stratum: str
    judged: int
    decided: int
    passed: int


class Judged(NamedTuple):
    scores: Sequence[Scores]
    """All of a stratum is the slice `("", "")`."""
    drawn: dict[str, bool]
    """The judge's verdict on each sample that was drawn for labels."""


_WHOLE = "(frame_id, judge_id) IN (SELECT frame_id, judge_id FROM judged_frames)"


def judged_in(
    store: Store,
    frames: Sequence[FrameRow],
    dimensions: Sequence[str],
    members: str = "",
    /,
    **parameters: Any,
) -> Judged:
    """`members` is SQL for members with their `groups`, which are then the only slices."""
    scores = f"(SELECT * FROM judge_scores WHERE frame_id IN {OF_PERIOD} AND {_WHOLE})"
    if not store.query(f"SELECT 1 FROM {scores} LIMIT 1", **period(frames)):  # `members` can take long
        return Judged([], {})
    sliced, slices = scores, SLICES
    if members:
        groups = f"SELECT sample_id, groups FROM ({members}) WHERE sample_id IN (SELECT sample_id FROM judge_scores)"
        sliced = f"{scores} AS scores LEFT ANY JOIN ({groups}) AS members USING sample_id"
        slices, dimensions = f"arrayMap(each -> ('{GROUP}', toString(each)), groups)", [GROUP]
    sql = f"""
        SELECT slice.1 AS dimension, slice.2 AS value, frame_id, stratum,
               [count(), count(passed), countIf(passed = 1)] AS counts
        FROM {sliced} ARRAY JOIN arrayPushBack({slices}, ('', '')) AS slice
        WHERE slice.1 IN {{dimensions:Array(String)}} GROUP BY slice, frame_id, stratum
    """
    rows = store.query(sql, dimensions=["", *dimensions], **period(frames), **parameters)
    drawn = f"""
        SELECT sample_id, passed FROM {scores}
        WHERE passed IS NOT NULL AND sample_id IN (SELECT sample_id FROM draws WHERE purpose = 'estimate')
    """
    return Judged(
        [Scores((r["dimension"], r["value"]), r["frame_id"], r["stratum"], *r["counts"]) for r in rows],
        {r["sample_id"]: r["passed"] for r in (store.query(drawn, **period(frames)) if rows else ())},
    )


def spoiled(store: Store, job: JobRow, now: datetime) -> list[str]:
    """Frames that lack a score for an invalid reply of this job's judge, and are due to be asked again.

    A new job asks at once. After that each pause is as long as the fault has lasted, so a text that the
    judge can never read costs little.
    """
    sql = """
        SELECT frame_id FROM judge_scores AS scores
        JOIN (
            SELECT subject_id AS sample_id, min(at) AS since FROM judge_verdicts
            WHERE judge_id = {judge:String} AND answer = 'invalid' GROUP BY subject_id
        ) AS faults USING sample_id
        JOIN (SELECT frame_id, at AS tried FROM judged_frames WHERE judge_id = {judge:String}) AS frames USING frame_id
        WHERE passed IS NULL AND judge_id = {judge:String} GROUP BY frame_id
        HAVING max(tried) < {began:DateTime64(6, 'UTC')}
            OR dateDiff('second', max(tried), {now:DateTime64(6, 'UTC')})
                > greatest({pause:UInt32}, dateDiff('second', min(since), max(tried)))
    """
    rows = store.query(sql, judge=job.judge_id, began=job.created_at, now=now, pause=_FIRST_PAUSE_SECONDS)
    return [row["frame_id"] for row in rows]


def unscored(store: Store, arrived_after: datetime, again: Sequence[str]) -> list[FrameRow]:
    """Sealed frames that no judge has finished and whose requests all still have their text, newest first."""
    after = "{after:DateTime64(6, 'UTC')}"
    waiting = f"stage = {FrameStage.SEALED} AND drawn > 0 AND cutoff > {after}"
    waiting += (
        " AND (frame_id NOT IN (SELECT frame_id FROM judged_frames) OR frame_id IN {again:Array(String)})"
    )
    frames = store.where(FrameRow, f"{waiting} ORDER BY window_start DESC", after=arrived_after, again=again)
    expiring = f"""
        SELECT count() FROM frame_members WHERE frame_id = {{id:String}} AND exclusion = '' AND arrived_at <= {after}
    """
    return [frame for frame in frames if not store.scalar(expiring, id=frame.frame_id, after=arrived_after)]
