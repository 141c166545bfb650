"""Looks at the requests behind an alarm: is it an incident, or one user, a blip or a change of mix?"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from casemill.lib.stats.sequential import mean_evidence, rate_evidence, wilson_bound
from casemill.lib.stats.shares import Floats
from casemill.traffic.drift.arrays import Flags, Ints
from casemill.traffic.drift.fast.baselines import MARGIN, Alarm, Baselines, tolerated
from casemill.traffic.drift.fast.steps import BITS, IS_SIZE, Requests
from casemill.traffic.drift.slices import dimension_of

EVIDENCE = 13.0
"""The log-likelihood ratio that pages. It is against the bar, which lies well above the usual level."""
EVIDENCE_BESIDE_BURSTS = 6.0
LEAST_SESSIONS = 4
_BURSTS = ((70.0, 40.0), (33.0, 0.0))
"""In seconds, the length of the stretches that are left out, and the least distance between them.

The first are bursts of under a minute. The second are blips that happen to follow each other.
"""
_PEERS_WORTH = 8
"""The trials that a slice gains by being no worse than all traffic."""
_DOUBT = 2.0
"""In standard errors of the baseline."""
_SENDERS = ("app", "tenant")


def could_pass(alarm: Alarm, baselines: Baselines) -> bool:
    """Whether the sums of a run leave room for enough evidence. A review costs a query."""
    row, is_size = baselines.row(alarm.name), bool(IS_SIZE[alarm.column])
    bar, mean = float(tolerated(row["reference"][alarm.column], is_size)), alarm.total / alarm.trials
    sessions = (
        math.inf
        if row["constant"][0] or alarm.sessions == BITS
        else -BITS * math.log1p(-alarm.sessions / BITS)
    )
    if mean <= bar or sessions < LEAST_SESSIONS:
        return False
    if is_size:
        return min(sessions, alarm.trials) * mean_evidence(np.full(2, mean - bar)) >= EVIDENCE
    independent = alarm.trials * float(
        scipy.special.rel_entr(mean, bar) + scipy.special.rel_entr(max(1 - mean, 0), 1 - bar)
    )
    return min(independent * min(1, 3 * sessions / alarm.total), -1.5 * sessions * math.log(bar)) >= EVIDENCE


def with_true_ids(requests: Requests, baselines: Baselines) -> Requests:
    """An id that an application or tenant sends with every request names nobody."""
    constant = np.zeros((len(requests.groups), 2), bool)
    for flags, group in zip(constant, requests.groups, strict=True):
        for name in group:
            if dimension_of(name) in _SENDERS and name in baselines.index:
                flags |= baselines.row(name)["constant"]
    session, user = constant[requests.group].T
    return replace(
        requests,
        session=np.where(session, -1 - np.arange(len(requests)), requests.session),
        user=np.where(user, 0, requests.user),
    )


def clustering(requests: Requests, is_size: bool) -> float:
    """How many trials are worth one that is independent. With few sessions, it leans towards three."""
    session = np.unique(requests.session, return_inverse=True)[1]
    count = requests.trials.sum()
    mean = requests.totals.sum() / count
    variance = requests.totals.var() if is_size else mean * (1 - mean)
    if variance < 0.01:
        return 3.0
    # No session stands for more than twenty trials, so that a retry loop does not decide it.
    sizes = np.bincount(session, requests.trials)
    parts = np.minimum(1, 20 / sizes)
    spread = np.bincount(session, requests.totals - requests.trials * mean) * parts
    found = spread @ spread / (sizes @ parts * variance)
    return max(float((found * len(sizes) + 3 * 2) / (len(sizes) + 2)), 1)


def known_levels(requests: Requests, baselines: Baselines, column: int) -> list[list[float]]:
    """For each group, the usual levels of those of its slices that have one."""
    usual, known = baselines.rows["usual"][:, column], baselines.rows["known"][:, column]
    levels = {name: float(usual[n]) for name, n in baselines.index.items() if known[n]}
    return [[levels[name] for name in group if name in levels] for group in requests.groups]


@dataclass(frozen=True)
class Suspects:
    """Requests, each with the level above which it is part of a large move."""

    requests: Requests
    bars: Floats
    is_size: bool
    lump: float = 1
    """Where no id shows which failures belong together, this many count as one."""

    @classmethod
    def of(cls, requests: Requests, baselines: Baselines, name: str, column: int) -> "Suspects":
        """A request is also held to its worst other slice, so that more of what is always bad is no move."""
        row, overall = baselines.row(name), baselines.rows["usual"][0, column]
        own, is_size = row["reference"][column], bool(IS_SIZE[column])
        worst = np.array([max(each, default=overall) for each in known_levels(requests, baselines, column)])
        bars = tolerated(np.maximum(own, worst - max(overall - own, 0)), is_size)[requests.group]
        # A thin baseline may be too low, the more so if sessions are alike within themselves.
        worth = np.array(
            (row["support"][column] + _PEERS_WORTH * (own <= overall)) / clustering(requests, is_size)
        )
        if is_size:
            return cls(requests, bars + _DOUBT * np.sqrt(requests.totals.var() / worth), True)
        bars = np.maximum(bars, wilson_bound(own, worth, _DOUBT) + MARGIN)
        sessions = requests.session.tolist()
        nameless = len(set(sessions)) > 0.9 * len(set(zip(sessions, requests.ended.tolist(), strict=True)))
        return cls(requests, bars, False, baselines.lump(column) if nameless else 1)

    def only(self, rows: Flags) -> "Suspects":
        return Suspects(self.requests.only(rows), self.bars[rows], self.is_size, self.lump)

    @property
    def excess(self) -> Floats:
        return self.requests.totals - self.requests.trials * self.bars

    def evidence(self) -> float:
        session = np.unique(self.requests.session, return_inverse=True)[1]
        trials, totals, bars = (
            np.bincount(session, each).astype(float)
            for each in (self.requests.trials, self.requests.totals, self.requests.trials * self.bars)
        )
        if (totals > bars).sum() < LEAST_SESSIONS - 1:
            return 0.0
        if self.is_size:
            return mean_evidence((totals - bars) / trials)
        return rate_evidence(totals, trials, bars / trials) / self.lump

    def without_newcomer(self, baselines: Baselines, column: int) -> "Suspects":
        """Nothing is known of a new tenant or application, which may always be like this."""
        by_group = np.bincount(self.requests.group, self.excess, len(self.requests.groups))
        excess: dict[str, float] = {}
        for group, amount in zip(self.requests.groups, by_group.tolist(), strict=True):
            for name in group:
                if dimension_of(name) in _SENDERS:
                    excess[name] = excess.get(name, 0) + amount
        known = baselines.rows["known"][:, column]
        new = [name for name in excess if name not in baselines.index or not known[baselines.index[name]]]
        worst = max(new, key=lambda name: (excess[name], name), default=None)
        return self.only(~self.requests.within(worst)) if worst and excess[worst] > 0 else self

    def without_loop(self) -> "Suspects":
        """Leave out a user, or else a session, that holds a third of the excess."""
        people = np.where(self.requests.user != 0, self.requests.user, self.requests.session)
        person = np.unique(people, return_inverse=True)[1]
        excess = np.bincount(person, self.excess, 1)
        worst = np.argmax(excess)
        return self.only(person != worst) if excess[worst] > np.maximum(excess, 0).sum() / 3 else self

    def since_onset(self, excess: Floats | None = None) -> "Suspects":
        """From the step after which the excess is greatest."""
        steps, at = np.unique(self.requests.step, return_inverse=True)
        if not len(steps):
            return self
        sums = np.bincount(at, self.excess if excess is None else excess)[::-1].cumsum()[::-1]
        return self.only(at >= np.argmax(sums))

    def without_bursts(self, times: Floats, length: float, apart: float) -> "Suspects":
        """Leave out the worst few stretches of time."""
        order = np.argsort(times, kind="stable")
        times, sums = times[order], np.concatenate([[0], self.excess[order].cumsum()])
        starts: Ints = np.searchsorted(times, times)
        ends = np.searchsorted(times, times + length)
        worth, kept = sums[ends] - sums[starts], np.ones(len(times), bool)
        span = int(times[-1] - times[0])
        for _ in range(max(2 + (span > 180), min(span // 300, 5 + span // 7200))):
            worst = int(np.argmax(worth))
            if worth[worst] <= 0:
                break
            kept[order[starts[worst] : ends[worst]]] = False
            worth[np.abs(times - times[worst]) < length + apart] = 0
        return self.only(kept)

    def is_incident(self) -> bool:
        """Requests that hang began together, and those that were cut off ended together: both are bursts."""
        return self.evidence() >= EVIDENCE and all(
            self.without_bursts(times, *bursts).evidence() >= EVIDENCE_BESIDE_BURSTS
            for times in (self.requests.started, self.requests.ended)
            for bursts in _BURSTS
        )
