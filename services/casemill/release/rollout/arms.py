"""Live traffic of two versions, summed by session so that its intervals can treat the session as the unit."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from casemill.lib.stats.clustered import Moments
from casemill.platform.db.store import Store
from casemill.release.rollout.periods import BINS, BINS_PER_E, PERIOD_SECONDS, Sums
from casemill.release.rollout.split import Mixed
from casemill.release.rollout.tables import ReleaseRow
from casemill.review.labeling.public import COUNTED_LABELS, labelled_draws, reached
from casemill.traffic.assembly.public import HANDOFF, TOOL_FAILURE, feedback_of
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.dimensions import FIELDS, VERSIONS
from casemill_contracts.engine import Engine

_COST = """ifNull(
    cost_usd, (input_tokens * {input_price:Nullable(Float64)} + output_tokens * {output_price:Nullable(Float64)}) / 1e6
)"""
_PER_REQUEST = {
    "rating": "if(mapContains(feedback, 'rating'), feedback['rating'], NULL)",
    "task_success": "if(mapContains(feedback, 'task_success'), feedback['task_success'], NULL)",
    "handoff": HANDOFF,
    "error": "isNotNull(error)",
    "refusal": "refused",
    "tool_failure": f"if(empty(tools), NULL, {TOOL_FAILURE})",
    "latency_ms": "latency_ms",
    "output_tokens": "output_tokens",
    "request_cost": _COST,
}
_PER_SESSION = {"sessions": "1", "tokens": "input_tokens + output_tokens", "cost": _COST}
_SESSION = "if(session_id = '', trace_key, session_id)"
_TIME = "started_at >= {since:DateTime64(6, 'UTC')} AND started_at < {until:DateTime64(6, 'UTC')}"
_OF_APP = "has(['', app], {app:String})"
_PERIOD = f"{_TIME} AND {_OF_APP}"
_ASKED = "attributes['request_model']"
_NEW = f"""(
    (hasAny(['', model], {{new_models:Array(String)}})
        OR ({_ASKED} = {{new_model:String}} AND model != {{old_model:String}}))
    AND has(['', prompt_version], {{new_prompt:String}})
)"""
_OLD = f"""(
    NOT {_NEW} AND (hasAny(['', model], {{old_models:Array(String)}}) OR {_ASKED} = {{old_model:String}})
    AND has(['', prompt_version], {{old_prompt:String}})
)"""
_OF_MIXED = f"FROM requests WHERE {_PERIOD} GROUP BY {_SESSION} HAVING max({_NEW}) AND max({_OLD})"
_MIXED = f"SELECT {_SESSION} {_OF_MIXED}"
_BEGAN = "dateDiff('second', {since:DateTime64(6, 'UTC')}, min(started_at))"
_BIN = f"if(isNull(latency_ms), NULL, toUInt16(least({BINS - 1}, {BINS_PER_E} * log1p(greatest(latency_ms, 0)))))"
_SLICES = ", ".join(f"concat('{name}=', {name})" for name in FIELDS if name not in VERSIONS)
"""A version cannot change these, as it can the tools that are called."""
_MOST_SLICES = 100
_VERSIONS_NAMED = 3


class Drawn(BaseModel):
    """A request that was drawn at random, with its label if it has one."""

    sample_id: str = ""
    session: str
    stratum: str
    weight: float
    passed: bool
    source: LabelSource | None
    reached: bool = False
    """Whether labeling has come as far as it in the random order."""


@dataclass(frozen=True)
class Arm:
    """One version's requests in a period, without the sessions that saw both versions."""

    store: Store
    new: ReleaseRow
    old: ReleaseRow | None
    """None compares with all other traffic."""
    is_new: bool
    since: datetime
    until: datetime

    @property
    def _condition(self) -> str:
        return f"{_PERIOD} AND {_NEW if self.is_new else _OLD} AND {_SESSION} NOT IN ({_MIXED})"

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        """A provider answers under a dated name, and a call that failed has only the name that was asked for.

        A version goes by both, or it would have either all of its errors and nothing else, or none of them.
        """
        period = {"since": self.since, "until": self.until, "app": self.new.app}
        new, old = self.new.model, self.old.model if self.old else ""
        sql = f"""
            SELECT {_ASKED} AS asked, any(model) AS answered FROM requests
            WHERE {_PERIOD} AND asked NOT IN ('', {{new:String}}, {{old:String}}) AND NOT has(['', asked], model)
            GROUP BY asked HAVING uniqExact(model) = 1 AND answered IN ({{new:String}}, {{old:String}})
        """
        aliases = self.store.query(sql, **period, new=new, old=old)
        return period | {
            "new_model": new,
            "new_models": [new, *(row["asked"] for row in aliases if row["answered"] == new)],
            "new_prompt": self.new.prompt_version,
            "old_model": old,
            "old_models": [old, *(row["asked"] for row in aliases if row["answered"] == old)],
            "old_prompt": self.old.prompt_version if self.old else "",
        }

    def arrivals(self) -> list[str]:
        """How the period's traffic names itself, the release's own application first."""
        sql = f"""
            SELECT app, model, prompt_version, count() AS requests FROM requests WHERE {_TIME}
            GROUP BY app, model, prompt_version ORDER BY {_OF_APP} DESC, requests DESC, model LIMIT {_VERSIONS_NAMED}
        """
        return [
            " ".join(f"{name}={value}" for name, value in row.items() if value and name != "requests")
            + f" ({row['requests']:,})"
            for row in self.store.query(sql, **self._parameters)
        ]

    def mixed(self) -> Mixed:
        sql = f"""
            SELECT count() AS sessions, countIf(on_new > on_old) AS canary_failed,
                countIf(on_old > on_new) AS production_failed
            FROM (
                SELECT max({_NEW} AND isNotNull(error)) AS on_new, max({_OLD} AND isNotNull(error)) AS on_old
                {_OF_MIXED}
            )
        """
        return Mixed(**self.store.query(sql, **self._parameters)[0])

    def unattributed_errors(self) -> int:
        """Failed calls that may be the canary's and do not count as such: they asked for a name that both serve."""
        sql = f"""
            SELECT count() FROM requests
            WHERE {_PERIOD} AND isNotNull(error) AND NOT {_NEW} AND has(['', prompt_version], {{new_prompt:String}})
                AND model IN (SELECT {_ASKED} FROM requests WHERE {_PERIOD} AND {_NEW} AND {_ASKED} != '')
        """
        return int(self.store.scalar(sql, **self._parameters))

    def slices(self) -> list[str]:
        """The largest ones, by the sessions of all versions."""
        sql = f"""
            SELECT arrayJoin([{_SLICES}]) AS slice FROM requests WHERE {_PERIOD}
            GROUP BY slice ORDER BY uniq({_SESSION}) DESC, slice LIMIT {_MOST_SLICES}
        """
        return [row["slice"] for row in self.store.query(sql, **self._parameters)]

    def periods(self, engine: Engine | None, slices: list[str]) -> dict[int, Sums]:
        """By the period in which sessions began. A request without a cost of its own is priced as the engine is."""
        # A request's tokens are not told apart by agent, so one price cannot stand for two models.
        priced = engine and all(engine.for_agent(name).model == engine.model for name in engine.agents)
        prices: tuple[float | None, ...] = (None, None)
        if engine and priced and (engine.input_price, engine.output_price) != prices:
            prices = engine.input_price or 0, engine.output_price or 0
        values = _PER_REQUEST | _PER_SESSION
        by_session = ", ".join(
            f"toFloat64(ifNull(sum({value}), 0)) AS y_{name}, "
            f"toFloat64(count({value}){' > 0' * (name in _PER_SESSION)}) AS x_{name}"
            for name, value in values.items()
        )
        sums = ", ".join(
            f"[toFloat64(countIf(x_{n} > 0)), sum(x_{n}), sum(y_{n}), sum(x_{n} * x_{n}), sum(x_{n} * y_{n}), "
            f"sum(y_{n} * y_{n})] AS of_{n}"
            for n in values
        )
        sql = f"""
            SELECT period, {sums}, sumMap(CAST((bins, arrayMap(_ -> 1, bins)), 'Map(UInt16, UInt64)')) AS by_bin,
                sumMap(CAST((named, arrayMap(_ -> 1, named)), 'Map(String, UInt64)')) AS by_slice
            FROM (
                SELECT {by_session}, groupArray({_BIN}) AS bins, intDiv({_BEGAN}, {PERIOD_SECONDS}) AS period,
                    arrayIntersect(argMin([{_SLICES}], started_at), {{slices:Array(String)}}) AS named
                FROM (SELECT * FROM requests WHERE {self._condition}) AS r
                LEFT JOIN ({feedback_of(_PERIOD)}) AS f USING trace_key
                GROUP BY {_SESSION}
            )
            GROUP BY period
        """
        given = {"input_price": prices[0], "output_price": prices[1], "slices": slices}
        return {
            row["period"]: Sums(
                {name: Moments(*row[f"of_{name}"]) for name in values},
                np.bincount(list(map(int, row["by_bin"])), list(row["by_bin"].values()), BINS).astype(float),
                row["by_slice"],
            )
            for row in self.store.query(sql, **given, **self._parameters)
        }

    def latency_quantiles(self, *levels: float) -> list[float]:
        listed = ", ".join(f"{level:.6f}" for level in levels)
        sql = f"SELECT quantilesExact({listed})(latency_ms) FROM requests WHERE {self._condition}"
        return list(self.store.scalar(sql, **self._parameters))

    def drawn(self) -> list[Drawn]:
        sql = f"""
            SELECT r.sample_id AS sample_id, r.session AS session, d.stratum AS stratum,
                1 / d.inclusion_probability AS weight, toBool(l.passed) AS passed,
                nullIf(toString(l.source), '') AS source
            FROM (SELECT sample_id, {_SESSION} AS session FROM requests WHERE {self._condition}) AS r
            JOIN (SELECT * FROM draws WHERE purpose = 'estimate') AS d ON d.sample_id = r.sample_id
            LEFT JOIN ({COUNTED_LABELS}) AS l ON l.sample_id = r.sample_id
        """
        return self.store.select(Drawn, sql, **self._parameters)

    def in_turn(self, drawn: list[Drawn], source: LabelSource | None) -> list[Drawn]:
        """The same draws, with `reached` set as the quality estimate has it for labels of this source."""
        frames = f"(SELECT source_id FROM draws WHERE {_PERIOD})"
        worked = reached(labelled_draws(self.store, frames, source=source, **self._parameters))
        ids = {draw.sample_id for part in worked.values() for draw in part}
        return [each.model_copy(update={"reached": each.sample_id in ids}) for each in drawn]
