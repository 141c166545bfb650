"""What is usual in each slice, and the CUSUM that screens each signal there for a large rise."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casemill.lib.stats.sequential import cusum
from casemill.lib.stats.shares import Floats
from casemill.traffic.drift.arrays import Flags, Ints
from casemill.traffic.drift.fast.steps import (
    BITS,
    DAY,
    GRAIN,
    HOUR,
    IS_SIZE,
    MINUTE,
    OF_TOOLS,
    PAIR,
    WATCHED,
    Steps,
)
from casemill.traffic.drift.slices import dimension_of
from casemill_contracts.dimensions import VERSIONS

MAX_SLICES = 2000
ALARM = 7.0
_MOST_A_STEP = 2.0
"""So a CUSUM needs four bad steps, and forgets a blip as fast as it took it in."""
_SLOPE = np.where(IS_SIZE, 1.5, 3.0)
_HALF_LIFE = HOUR
_REMEMBERED = np.where(IS_SIZE, 300.0, 2000.0)
"""A thin slice forgets nothing until it has this many trials. Sizes need fewer, and must follow the day."""
_PEAK_HALF_LIFE, _PEAK_TRIALS = 2 * DAY, 100
"""A size that returns to its level after a night, or after a run of quick failures, has not moved."""
_ENOUGH_TRIALS, _ENOUGH_AGE = 4, 3 * MINUTE
_OWN_TRIALS = 200
"""Until it has these, a new version is held to the level of all traffic."""
LONGEST_RUN = 4 * HOUR
"""What stays above the bar for this long, unconfirmed, is learned."""
_HITS_A_SESSION = 20
_SPIKE_SESSIONS, _SPIKE_BARS = 8, 3
"""A step is an outage if so many sessions fail in it, at so many times the bar."""
_LARGEST_LUMP, _LUMPS_HALF_LIFE = 50, 7 * DAY
MARGIN = 0.04
_SETTLED_IN = 500
"""A slice that first appears after this many requests is new, rather than rare."""
_CONSTANT_AFTER = 100

_EACH = len(WATCHED)
_SUMS = np.dtype(
    [("trials", "f8", _EACH), ("totals", "f8", _EACH), ("marks", "i8", _EACH), ("spikes", "f8", (2, _EACH))]
)
"""`spikes` are the trials and the totals of those steps that were outages in themselves."""
_ROW = np.dtype(
    [
        ("born", "i8"),
        ("arrived", "i8"),  # requests in this block
        ("requests", "i8"),  # and before it
        ("busy", "f8"),  # requests, fading
        ("ids", "i8", (2, 2)),  # of today and the last day before it
        ("constant", "?", 2),  # whether it sends one session id, and one user id, with every request
        ("trials", "f8", _EACH),
        ("usual", "f8", _EACH),
        ("peak", "f8", _EACH),  # of a size: the highest usual level, fading
        ("known", "?", _EACH),
        ("inherits", "?", _EACH),  # it is new, and held to the level of all traffic
        ("reference", "f8", _EACH),  # the level that it is held to; infinite while that is being learned
        ("support", "f8", _EACH),  # the trials that the reference rests on
        ("cusum", "f8", _EACH),
        ("since", "i8", _EACH),  # where the CUSUM's run began
        ("run", _SUMS),  # not learned while the run lasts
        ("calm", _SUMS),  # learned when the block ends
        ("review_at", "i8", _EACH),
        ("held", "?", _EACH),  # an open incident shows here, so nothing is learned
        ("excused", "?", _EACH),  # the run is no incident, and ends with the block
        ("looping", "?", _EACH),  # the run is one person's, and ends with the block, unlearned
        ("lumps", "f8", (2, _EACH)),  # the blocks' squared surprises, and their hits, fading
    ]
)


def tolerated(level: Floats, is_size: Flags | bool) -> Floats:
    """Where a move becomes large: at double for a size, and for a rate at twice the odds plus four points."""
    rate = np.clip(level, 0, 1)
    return np.where(is_size, level + math.log(2), 2 * rate / (1 + rate) + MARGIN)


def _clear(sums: NDArray[Any], cells: Flags) -> None:
    for name in ("trials", "totals", "marks"):
        sums[name][cells] = 0
    sums["spikes"] *= ~cells[:, None]


class Alarm(NamedTuple):
    """A CUSUM is high, and has just risen."""

    step: int
    column: int
    name: str
    since: int
    sessions: int
    """How many bits the sessions that added to the run have set."""
    trials: float
    total: float


class Baselines:
    """Baselines change only between blocks of steps, so that a whole block can be screened at once."""

    def __init__(self, names: list[str] | None = None, rows: NDArray[Any] | None = None) -> None:
        self.index = {name: n for n, name in enumerate(names or [""])}
        self.rows = self._fresh(1, -1) if rows is None else rows
        """The first is that of all traffic."""

    @staticmethod
    def _fresh(count: int, born: int) -> NDArray[Any]:
        rows = np.zeros(count, _ROW)
        rows["born"], rows["reference"] = born, np.inf
        return rows

    def row(self, name: str) -> Any:
        """A view: what is written to it is kept."""
        return self.rows[self.index[name]]

    def lump(self, column: int) -> float:
        """How many of a rate's hits usually come together. Until many have been seen, it leans towards four."""
        squares, hits = self.rows["lumps"][0, :, column]
        return max(float((squares + 4 * 20) / (hits + 20)), 1)

    def newest_app(self) -> int:
        apps = [n for name, n in self.index.items() if name.startswith("app=")]
        return int(self.rows["born"][[0, *apps]].max())

    def _admit(self, names: list[str], steps: Steps, local: Ints) -> None:
        if self.rows["born"][0] < 0:
            self.rows["born"][0] = steps.step[0]
        new = [n for n, name in enumerate(names) if name not in self.index]
        if not new:
            return
        rows = self._fresh(len(new), 0)
        rows["born"] = steps.step[np.unique(local, return_index=True)[1][new]]
        for row, n in zip(rows, new, strict=True):
            self.index[names[n]] = len(self.index)
            dimension = dimension_of(names[n])
            if self.rows["requests"][0] >= _SETTLED_IN:
                rolled_out = dimension in VERSIONS or dimension.startswith("attributes.")
                row["inherits"] = rolled_out or (dimension == "tool" and np.isin(WATCHED, OF_TOOLS))
        self._refer(rows)
        self.rows = np.concatenate([self.rows, rows])

    def screen(self, steps: Steps) -> list[Alarm]:
        """Take in steps of one block."""
        present, local = np.unique(steps.slice, return_inverse=True)
        names = [steps.names[each] for each in present.tolist()]
        self._admit(names, steps, local)
        places = np.array([self.index[name] for name in names])
        rows, first = self.rows[places], int(steps.step[0])
        at, length = steps.step - first, int(steps.step[-1]) - first + 1

        def dense(values: NDArray[Any]) -> NDArray[Any]:
            spread = np.zeros((length, len(names), *values.shape[1:]), values.dtype)
            spread[at, local] = values
            return spread

        trials, totals, marks = dense(steps.trials), dense(steps.totals), dense(steps.marks)
        bars = tolerated(np.minimum(rows["reference"], 100), IS_SIZE)
        rises = np.clip((totals - trials * bars) * _SLOPE, -_MOST_A_STEP, _MOST_A_STEP)
        rises = np.rint(rises * GRAIN) / GRAIN
        levels = cusum(rows["cusum"], rises)
        rows["since"][rows["cusum"] == 0] = first
        alarms = []
        hot = (levels >= ALARM) & (rises > 0)
        for n, column in np.argwhere(hot.any(axis=0)).tolist():
            since = int(rows["since"][n, column])
            count, total, seen = (
                rows["run"][name][n, column].item() for name in ("trials", "totals", "marks")
            )
            facts = (each[:, n, column].tolist() for each in (levels, trials, totals, marks, hot))
            for step, (level, more, added, mark, is_hot) in enumerate(zip(*facts, strict=True), first):
                count, total, seen = count + more, total + added, seen | mark
                if not level:
                    since, count, total, seen = step + 1, 0, 0, 0
                elif is_hot:
                    alarms.append(Alarm(step, column, names[n], since, seen.bit_count(), count, total))

        calm = np.logical_or.accumulate((levels == 0)[::-1], axis=0)[::-1]
        ended = calm[0]
        spiking = (
            ~IS_SIZE & (np.bitwise_count(marks) >= _SPIKE_SESSIONS) & (totals > _SPIKE_BARS * bars * trials)
        )
        spikes = np.stack([trials, totals], axis=2) * spiking[:, :, None]
        carried, over = rows["run"]["spikes"], (spikes * calm[:, :, None]).sum(axis=0)
        rows["calm"]["spikes"] += carried * ended[:, None] + over
        rows["run"]["spikes"] = carried * ~ended[:, None] + spikes.sum(axis=0) - over
        for name, values, add in (
            ("trials", trials, np.add),
            ("totals", totals, np.add),
            ("marks", marks, np.bitwise_or),
        ):
            run, before = rows["run"][name], values * calm
            rows["calm"][name] = add(add(rows["calm"][name], run * ended), add.reduce(before))
            rows["run"][name] = add(run * ~ended, add.reduce(values - before))
        rows["since"] = np.where(ended, first + calm.sum(axis=0), rows["since"])
        rows["cusum"] = levels[-1]
        rows["arrived"] += np.bincount(local, steps.requests).astype(int)
        rows["ids"][:, 0] |= np.bitwise_or.reduce(dense(steps.ids))
        self.rows[places] = rows
        return sorted(alarms)

    def learn(self, first: int, end: int) -> None:
        """End a block."""
        rows = self.rows
        run, calm, held = rows["run"], rows["calm"], rows["held"] | rows["looping"]
        over = held | rows["excused"] | (rows["since"] < end - LONGEST_RUN)
        trials, totals = ((calm[name] + run[name] * over) * ~held for name in ("trials", "totals"))
        # A retry loop must not raise the level that the next incident is held against.
        sessions = np.bitwise_count(calm["marks"] | run["marks"] * over).astype(float)
        few = ~IS_SIZE & (sessions < BITS / 2) & ~rows["constant"][:, :1] & rows["known"]
        surplus = np.maximum(totals - _HITS_A_SESSION * sessions, 0) * few
        trials, totals = trials - surplus, totals - surplus
        # Nor must a blip, which weighs much in the first minutes. What lasts is learned.
        blips = calm["spikes"] * (~held & (surplus == 0))[:, None]
        _clear(run, over)
        _clear(calm, np.ones_like(over))
        rows["cusum"] = np.minimum(rows["cusum"], 2 * ALARM) * ~over
        rows["excused"] = rows["looping"] = False
        surprise = np.minimum((totals - trials * rows["usual"]) ** 2, _LARGEST_LUMP * totals)
        rows["lumps"] *= 0.5 ** ((end - first) / _LUMPS_HALF_LIFE)
        rows["lumps"] += np.stack([surprise, totals], axis=1) * rows["known"][:, None]
        trials, totals = trials - blips[:, 0], totals - blips[:, 1]

        fading = 0.5 ** ((end - first) / _HALF_LIFE)
        kept = np.maximum(rows["trials"] * fading, np.minimum(rows["trials"], _REMEMBERED))
        kept = np.where(held, rows["trials"], kept)
        rows["trials"] = kept + trials
        rows["usual"] = (rows["usual"] * kept + totals) / np.maximum(kept + trials, 1e-9)
        above = np.maximum(rows["peak"] - rows["usual"], 0) * 0.5 ** ((end - first) / _PEAK_HALF_LIFE)
        rows["peak"] = (rows["usual"] + above) * (IS_SIZE & (rows["trials"] >= _PEAK_TRIALS))
        rows["known"] = (rows["trials"] >= _ENOUGH_TRIALS) & (rows["born"] <= end - _ENOUGH_AGE)[:, None]
        self._refer(rows)

        rows["requests"] += rows["arrived"]
        rows["busy"] = rows["busy"] * 0.5 ** ((end - first) / DAY) + rows["arrived"]
        rows["arrived"] = 0
        rows["constant"] = np.bitwise_count(rows["ids"][:, 0] | rows["ids"][:, 1]) == 1
        rows["constant"] &= (rows["requests"] >= _CONSTANT_AFTER)[:, None]
        if end % DAY == 0:
            active = rows["ids"][:, 0, 0] != 0
            rows["ids"][active, 1], rows["ids"][active, 0] = rows["ids"][active, 0], 0
        if len(rows) > MAX_SLICES:
            self._evict()

    def _refer(self, rows: NDArray[Any]) -> None:
        overall = self.rows[0]
        borrows = rows["inherits"] & (rows["trials"] < _OWN_TRIALS) & overall["known"]
        own = np.where(rows["known"], np.maximum(rows["usual"], rows["peak"]), np.inf)
        rows["reference"] = np.where(borrows, np.maximum(overall["usual"], overall["peak"]), own)
        rows["support"] = np.where(borrows, overall["trials"], rows["trials"])

    def _evict(self) -> None:
        """Tenants, pairs and attributes go first: a version that is forgotten would come back as new."""
        names, busy = list(self.index), self.rows["busy"].tolist()
        needed = self.rows["held"].sum(axis=1).tolist()

        def rank(n: int) -> tuple[bool, bool, float, str]:
            many = dimension_of(names[n]).partition(".")[0] in ("tenant", PAIR, "attributes")
            return n > 0 and not needed[n], many, -busy[n], names[n]

        kept = sorted(sorted(range(len(names)), key=rank)[:MAX_SLICES])
        self.rows, self.index = self.rows[kept], {names[old]: new for new, old in enumerate(kept)}

    def disregard(self, column: int) -> None:
        """Learn nothing from this block where a level is known: an incident in one slice shows in many."""
        _clear(self.rows["calm"], self.rows["known"] & (np.arange(_EACH) == column))

    def forget(self, column: int, places: Flags) -> None:
        """Learn a signal afresh in some slices, from their own traffic."""
        rows = self.rows
        for name in ("trials", "usual", "peak", "known", "inherits", "held"):
            rows[name][places, column] = 0
        rows["reference"][places, column] = np.inf
        self.restart(column, places)

    def restart(self, column: int, places: Flags) -> None:
        """Drop the evidence so far, unlearned."""
        for sums in ("run", "calm"):
            _clear(self.rows[sums], places[:, None] & (np.arange(_EACH) == column))
        for name in ("cusum", "review_at"):
            self.rows[name][places, column] = 0
