"""Topics as slices. A request can get its topic after its frame was sealed, so they are read when asked for."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from casemill.review.judges.public import judged_in
from casemill.review.quality.estimate import SliceEstimate, estimate
from casemill.review.quality.evidence import Evidence
from casemill.review.sampling.public import GROUP, OF_PERIOD, FrameRow, Size, grouped, period
from casemill.traffic.assembly.public import SCORE, THRESHOLD, bind, feedback_of, topic_sql, topics_of_samples

_MEMBERS = f"frame_members WHERE frame_id IN {OF_PERIOD} AND exclusion = ''"
# Arrival never changes, and spares reading the requests of other periods. A row's copies change neither bound.
_THEIR_REQUESTS = f"""arrived_at >= (SELECT min(arrived_at) FROM {_MEMBERS} SETTINGS final = 0)
    AND arrived_at <= (SELECT max(arrived_at) FROM {_MEMBERS} SETTINGS final = 0)"""


class TopicSlices:
    """The requests of the evidence's frames, by topic. Those without one have the empty topic."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._store = evidence, evidence.store
        self._parameters: dict[str, Any] = {}
        self._topic = topic_sql(evidence.context, self._parameters)
        own = (
            " OR ".join(f"{name} = {bind(self._parameters, value)}" for name, value in evidence.within) or "1"
        )
        self._members = f"""
            SELECT m.*, [topic] AS groups FROM (SELECT * FROM {_MEMBERS} AND ({own})) AS m
            LEFT ANY JOIN (
                SELECT cityHash64(trace_key) AS key, toString({self._topic}) AS topic FROM requests
                WHERE topic_id != '' AND {_THEIR_REQUESTS}
            ) AS r ON r.key = cityHash64(m.trace_key)
        """

    @cached_property
    def _grouped(self) -> tuple[list[Size], dict[str, str]]:
        frames = self._evidence.frames
        sizes, drawn = grouped(self._store, frames, self._members, self._parameters | period(frames))
        return sizes, {sample_id: topic for (_, topic), sample_id in drawn}

    def of_samples(self, sample_ids: Collection[str]) -> dict[str, str]:
        """Those of the frames are known already, which spares reading the requests again."""
        drawn = self._grouped[1] if self._evidence.frames else {}
        others = topics_of_samples(self._evidence.context, set(sample_ids) - drawn.keys())
        return {**drawn, **others}

    def estimates(self, frames: Sequence[FrameRow], *, judge: bool) -> dict[str, SliceEstimate]:
        """Each topic's pass rate in some of the frames, the largest topic first."""
        if not frames:
            return {}
        sizes, topics = self._grouped
        draws = [
            draw._replace(slices=[(GROUP, topics[draw.sample_id])] if draw.sample_id in topics else [])
            for draw in self._evidence.draws
        ]
        judged = judged_in(self._store, frames, (), self._members, **self._parameters) if judge else None
        found = estimate(frames, draws, sizes, judged if judged and judged.scores else None)
        ordered = sorted(found.items(), key=lambda each: (-each[1].requests, each[0]))
        return {topic: each for (dimension, topic), each in ordered if dimension == GROUP}

    def ratings(self) -> tuple[Counter[str], Counter[str]]:
        """How many of each topic's requests were rated well, and how many at all."""
        given = feedback_of(
            f"topic_id != '' AND {_THEIR_REQUESTS}", many=True, also=f"toString({self._topic})"
        )
        sql = f"""
            WITH rated AS (SELECT trace_key, also AS topic, {SCORE} AS verdict FROM ({given}) WHERE verdict IS NOT NULL)
            SELECT topic, countIf(verdict >= {THRESHOLD}) AS well, count() AS at_all
            FROM (SELECT trace_key FROM {_MEMBERS}) AS m JOIN rated USING trace_key GROUP BY topic
        """
        rows = self._store.query(sql, **self._parameters, **period(self._evidence.frames))
        well, at_all = (Counter({row["topic"]: row[name] for row in rows}) for name in ("well", "at_all"))
        return well, at_all
