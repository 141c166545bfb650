"""Simulated requests for the fast path, second by second: a `Source` itself, or rows for ClickHouse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, lru_cache

import numpy as np

from casemill.traffic.drift.fast import steps as fast
from casemill.traffic.drift.fast.detector import Detector
from casemill.traffic.drift.fast.reading import MAX_OF_A_SESSION, MAX_REQUESTS
from casemill.traffic.drift.fast.steps import IS_SIZE, OF_TOOLS, WATCHED, Requests, Steps
from casemill.traffic.drift.signals import SIGNALS
from tests.support.drift_traffic import DIMENSIONS, RATES, START, TOOLS
from tests.support.rows import request_row

HOUR, DAY = 3600, 86_400
"""All times here are seconds from `START`."""
FIRST = fast.step_of(START)
_SECONDS = fast.STEP.total_seconds()
FOUR_TENANTS = dict.fromkeys(DIMENSIONS["tenant"], 0.25)


@dataclass(frozen=True)
class Trouble:
    """Sets a rate, or multiplies a size, for the requests that start in a time and are in all of some slices."""

    start: float
    seconds: float = np.inf
    where: tuple[str, ...] = ()
    signal: str = "error"
    level: float = 0.5
    hangs: float = 0
    """Each of them takes up to this many seconds longer."""


@dataclass(frozen=True)
class Loop:
    """One user, all of whose requests fail."""

    start: float
    seconds: float
    every: float
    new_sessions: bool = False


@dataclass(frozen=True)
class World:
    rate: float = 10
    """Requests a second, on average."""
    rhythm: bool = False
    """Volume swings fourfold in a day, and latency by half with it."""
    bursts: float = 0
    """How often a day traffic is five times the usual, for one to ten minutes."""
    blips: float = 0
    """How often a day every request to a model, or to both, fails for 30 seconds, half of the time by hanging."""
    session: float = 5
    """Requests in one, on average."""
    pause: float = 20
    """Seconds between them."""
    correlated: bool = False
    """A session fails throughout or not at all. Otherwise sessions only differ in their luck."""
    tail: float = 0.6
    """The deviation of log latency."""
    rates: dict = field(default_factory=dict)
    shares: dict = field(default_factory=dict)
    present: dict[str, Callable] = field(default_factory=dict)
    """For a slice, what part of its sessions there are at each time."""
    ids: str = "sessions"
    """Or "none", or "constant"."""
    troubles: tuple[Trouble, ...] = ()
    loops: tuple[Loop, ...] = ()


def _load(world, times):
    return 1 + 0.6 * np.sin(2 * np.pi * times / DAY) * world.rhythm


def _take(columns, rows):
    return {name: each[..., rows] for name, each in columns.items()}


def _joined(parts):
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


class Simulated:
    def __init__(self, world, seed=0):
        self.world, self.seed, self.reviews = world, seed, 0
        self.shares = {"app": {"shop": 1}} | DIMENSIONS | {"tenant": FOUR_TENANTS} | world.shares
        self.values = {name: list(shares) for name, shares in self.shares.items()} | {"tool": TOOLS}
        self.names = ["", *(f"{name}={value}" for name, each in self.values.items() for value in each)]
        self.names += [
            f"pair={tenant}{fast.PAIR_JOINT}{tool}" for tenant in self.values["tenant"] for tool in TOOLS
        ]
        self._begun, self.hour, self._steps = (
            lru_cache(8)(each) for each in (self._begun, self.hour, self._steps)
        )
        self.mishaps = cache(self.mishaps)

    def mishaps(self, day):
        """That day's bursts, each as its start and length, and its blips."""
        rng, world = np.random.default_rng([self.seed, day, 1]), self.world
        bursts = [
            ((day + rng.random()) * DAY, rng.uniform(60, 600)) for _ in range(rng.poisson(world.bursts))
        ]
        models = [(), *((f"model={name}",) for name in self.values["model"])]
        blips = [
            Trouble(at, 30, models[rng.integers(len(models))], level=1, hangs=rng.choice((0, 60)))
            for at in (day + rng.random(rng.poisson(world.blips))) * DAY
        ]
        return bursts, blips

    def inside(self, columns, name):
        if not name:
            return np.ones(len(columns["tool"]), bool)
        parts = (each.split("=") for each in fast.parts_of(name))
        return np.all([columns[key] == self.values[key].index(value) for key, value in parts], axis=0)

    def _sessions(self, rng, hour):
        world, seconds = self.world, hour * HOUR + np.arange(HOUR)
        rate = world.rate * _load(world, seconds) / world.session
        for start, length in self.mishaps(hour // 24)[0]:
            rate = rate * np.where((seconds >= start) & (seconds < start + length), 5, 1)
        began = np.repeat(seconds, rng.poisson(rate))
        count = len(began)
        sessions = {"started": began + rng.random(count), "session": rng.integers(1, 2**62, count)}
        for name, shares in self.shares.items():
            odds = np.array(list(shares.values()))
            sessions[name] = rng.choice(len(odds), count, p=odds / odds.sum()).astype(np.int16)
        sessions |= {"tool": np.zeros(count, np.int16), "user": sessions["session"] // 3 + 1}
        kept = np.ones(count, bool)
        for name, part in world.present.items():
            kept &= ~self.inside(sessions, name) | (rng.random(count) < part(sessions["started"]))
        return _take(sessions, kept)

    def _begun(self, hour):
        """The requests of the sessions that began in an hour."""
        rng, world = np.random.default_rng([self.seed, hour]), self.world
        sessions = self._sessions(rng, hour)
        sizes = rng.geometric(1 / world.session, len(sessions["tool"]))
        owner = np.repeat(np.arange(len(sizes)), sizes)
        columns, count = _take(sessions, owner), len(owner)
        waits = np.cumsum(rng.exponential(world.pause, count))
        columns["started"] += np.minimum(waits - waits[(np.cumsum(sizes) - sizes)[owner]], HOUR - 600)
        columns["tool"] = np.searchsorted((0.6, 0.95), rng.random(count)).astype(np.int16)
        started, rates = columns["started"], RATES | world.rates
        levels = np.repeat(np.array([[rates.get(name, 1)] for name in WATCHED], np.float32), count, axis=1)
        hangs, kept = np.zeros(count), np.ones(count, bool)
        troubled = np.zeros(levels.shape, bool)
        blips = [each for day in {hour // 24, (hour + 1) // 24} for each in self.mishaps(day)[1]]
        for each in (*world.troubles, *blips):
            if each.start < (hour + 2) * HOUR and each.start + each.seconds > hour * HOUR:
                rows = (started >= each.start) & (started < each.start + each.seconds)
                for name in each.where:
                    rows &= self.inside(columns, name)
                if each.signal == "volume":
                    kept &= ~rows
                else:
                    column = WATCHED.index(each.signal)
                    levels[column, rows], troubled[column, rows] = each.level, True
                    hangs[rows] += each.hangs * rng.random(rows.sum())
        draws = rng.random((6, count), np.float32)
        by_session = rng.random((6, len(sizes)), np.float32)
        usual = by_session[:, owner] if world.correlated else draws / -np.log(by_session + 1e-9)[:, owner]
        values = np.empty(levels.shape)
        values[:6] = np.where(troubled[:6], draws, np.abs(usual)) < levels[:6]
        style = rng.normal(0, 0.3, len(sizes))[owner] + rng.normal(0, world.tail, count)
        latency = 2000 * np.exp(style) * (1 + _load(world, started) ** 2 / 3) * levels[6] + hangs * 1000
        latency = np.minimum(latency, 300_000).round()
        cost = np.exp(style) * np.where(columns["model"] == 0, 2e4, 2e3) * levels[7]
        values[6], values[7] = np.log1p(latency), np.log1p(cost)
        columns |= {"started": started.round(3), "latency": latency, "values": values}
        return self._with_ids(rng, _joined([_take(columns, kept), *self._loops(rng, hour, columns)]))

    def _loops(self, rng, hour, columns):
        for n, loop in enumerate(self.world.loops, 1):
            times = np.arange(loop.start, loop.start + loop.seconds, loop.every)
            times = times[times // HOUR == hour].round(3)
            made = {
                name: np.zeros((*each.shape[:-1], len(times)), each.dtype) for name, each in columns.items()
            }
            made["started"][:], made["user"][:], made["latency"][:] = times, n, 100
            made["session"][:] = rng.integers(1, 2**62, len(times)) if loop.new_sessions else n
            made["values"][WATCHED.index("error")], made["values"][6] = 1, np.log1p(100)
            yield made

    def _with_ids(self, rng, columns):
        count = len(columns["tool"])
        if self.world.ids != "sessions":
            columns["user"][:] = 0
            columns["session"][:] = rng.integers(1, 2**62, count) if self.world.ids == "none" else 7
        ended = np.rint(columns["started"] * 1000 + columns["latency"])
        return columns | {"step": FIRST + (ended // (_SECONDS * 1000)).astype(np.int64)}

    def begun(self, hour):
        """Every request that can start or end in an hour."""
        return _joined([self._begun(each) for each in range(max(hour - 1, 0), hour + 1)])

    def hour(self, hour):
        """The requests that count in an hour, by session."""
        columns = self.begun(hour)
        rows = np.flatnonzero((columns["step"] - FIRST) // fast.HOUR == hour)
        columns = _take(columns, rows)
        trials = np.ones(columns["values"].shape)
        trials[WATCHED.index("cost")] = 1 - columns["values"][WATCHED.index("error")]
        return columns | {"trials": trials, "values": columns["values"] * trials}

    def _hours(self, first, end):
        return range(max(first - FIRST, 0) // fast.HOUR, max(end - 1 - FIRST, 0) // fast.HOUR + 1)

    def _steps(self, hour):
        columns, parts = self.hour(hour), []
        step = columns["step"] - FIRST - hour * fast.HOUR
        pair = columns["tenant"] * np.int64(len(TOOLS)) + columns["tool"]
        kinds = {"": 0 * step} | {name: columns[name] for name in self.values} | {"pair": pair}
        sizes = [1, *map(len, self.values.values()), len(self.values["tenant"]) * len(TOOLS)]
        offsets = dict(zip(kinds, np.cumsum([0, *sizes]), strict=False))
        key = (columns["session"] % 2**44) * fast.HOUR + step
        # Sessions keep to one value of each field, unless all have one id.
        alike = (
            [[name] for name in kinds]
            if self.world.ids == "constant"
            else [list(kinds)[:-2], ["tool", "pair"]]
        )
        for names in alike:
            within = (
                kinds[names[-1]] if self.world.ids == "constant" else columns["tool"] * (names[0] == "tool")
            )
            firsts, sums, bits = _by_session(columns, key * 1024 + within)
            for name in names:
                cells = step[firsts] * len(self.names) + offsets[name] + kinds[name][firsts]
                order = np.argsort(cells, kind="stable")
                cells, starts = np.unique(cells[order], return_index=True)
                part = [np.add.reduceat(sums[order], starts), np.bitwise_or.reduceat(bits[order], starts)]
                if name == "pair":
                    part[0][:, 1:] *= np.tile(np.isin(WATCHED, OF_TOOLS), 2)
                    part[1][:, 2:] *= np.isin(WATCHED, OF_TOOLS)
                parts.append((cells, *part))
        cells, sums, bits = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = np.argsort(cells)
        (step, slice_), sums, bits = np.divmod(cells[order], len(self.names)), sums[order], bits[order]
        trials, totals = np.split(sums[:, 1:], 2, axis=1)
        totals = np.rint(totals * fast.GRAIN) / fast.GRAIN
        step += FIRST + hour * fast.HOUR
        return step, slice_, sums[:, 0].astype(int), bits[:, :2], trials, totals, bits[:, 2:]

    def first_step(self, first, end):
        return first

    def steps(self, first, end):
        hours = map(self._steps, self._hours(first, end))
        return Steps(self.names, *map(np.concatenate, zip(*hours, strict=True))).between(first, end)

    def requests(self, signal, slice_, first, end):
        self.reviews += 1
        column, parts = WATCHED.index(signal), []
        for each in map(self.hour, self._hours(first, end)):
            rows = (each["step"] >= first) & (each["step"] < end) & (each["trials"][column] > 0)
            parts.append(_take(each, np.flatnonzero(rows & self.inside(each, slice_))))
        found = _joined(parts)
        order = np.lexsort((found["latency"] % 7, found["session"]))
        rank = np.arange(len(order)) - np.searchsorted(found["session"][order], found["session"][order])
        found = _take(found, order[rank < MAX_OF_A_SESSION][:MAX_REQUESTS])
        shape = [len(each) for each in self.values.values()]
        codes, group = np.unique(
            np.ravel_multi_index([found[n] for n in self.values], shape), return_inverse=True
        )
        groups = []
        for picks in zip(*np.unravel_index(codes, shape), strict=True):
            value = {name: each[n] for (name, each), n in zip(self.values.items(), picks, strict=True)}
            pair = [f"pair={value['tenant']}{fast.PAIR_JOINT}{value['tool']}"] * (signal in OF_TOOLS)
            groups.append(tuple(sorted(["", *map("=".join, value.items()), *pair])))
        started = START.timestamp() + found["started"]
        times = started, started + found["latency"] / 1000
        sums = found["trials"][column], found["values"][column]
        return Requests(groups, group, found["step"], *times, found["session"], found["user"], *sums)

    def rows(self, until, origin="import", first_hour=0):
        """The requests that end before a time. A live one arrives as it ends."""
        for hour in range(first_hour, int(until // HOUR) + 1):
            columns = self.hour(hour)
            for n in np.flatnonzero(columns["step"] < FIRST + until // _SECONDS):
                value = dict(zip(WATCHED, columns["values"][:, n].tolist(), strict=True))
                fields = {name: each[columns[name][n]] for name, each in self.values.items()}
                tool, started = (fields.pop("tool"),), at(columns["started"][n])
                if origin == "live":
                    fields["arrived_at"] = started + timedelta(milliseconds=columns["latency"][n])
                yield request_row(
                    f"{origin}-{hour}-{n}",
                    **fields,
                    origin=origin,
                    started_at=started,
                    session_id="" if self.world.ids == "none" else str(columns["session"][n]),
                    user_id=str(columns["user"][n] or ""),
                    latency_ms=columns["latency"][n],
                    cost_usd=np.expm1(value["cost"]) / SIGNALS["cost"].scale or None,
                    error="Timeout" if value["error"] else None,
                    refused=bool(value["refusal"]),
                    json_valid=not value["invalid_json"],
                    safety_blocked=bool(value["safety_block"]),
                    tools=tool,
                    failed_tools=tool * int(value["tool_failure"]),
                    malformed_tools=tool * int(value["tool_arguments"]),
                )


def _by_session(columns, key):
    """For each session in each step: its first request, what it adds to the sums, and the bits that it sets."""
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    each = np.vstack([np.ones(len(key)), columns["trials"], columns["values"]]).T[order]
    sums, firsts = np.add.reduceat(each, starts), order[starts]
    trials, totals = sums[:, 1 : 1 + len(IS_SIZE)], sums[:, 1 + len(IS_SIZE) :]
    totals *= fast.VOTES / np.maximum(trials, fast.VOTES)
    np.minimum(trials, fast.VOTES, out=trials)
    session, user = (1 << columns[name][firsts] % fast.BITS for name in ("session", "user"))
    return firsts, sums, np.column_stack([session, user, session[:, None] * (totals > 0)])


def at(seconds):
    return START + timedelta(seconds=float(seconds))


def judged(world, seconds, seed=0):
    """The news of a detector that sees a world from its start."""
    return Detector(START).advance(Simulated(world, seed), at(seconds))


def pages(news):
    return [each for each in news if each.kind == "started"]
