"""An incident of the fast path: what it accounts for, and when it is over."""

import scipy
from pydantic import BaseModel

from casemill.traffic.drift.explanation import level
from casemill.traffic.drift.fast.findings import Finding
from casemill.traffic.drift.fast.steps import DAY, MINUTE, WATCHED, Steps, moment_of, parts_of
from casemill.traffic.drift.signals import SIGNALS, Cell
from casemill.traffic.drift.slices import dimension_of
from casemill_contracts.api.drift import RelatedMove, SignalLevel
from casemill_contracts.dimensions import VERSIONS

GONE = "The affected slice gets no more traffic"

_CALM_FOR = 5 * MINUTE
_LEAST_CALM, _MOST_CALM, _LATELY = 40, 2000, 60
"""These three are in trials."""
_CALM_EVIDENCE = 10.0


class Mean(BaseModel):
    value: float
    trials: float
    clustering: float
    """How many trials are worth one that is independent."""
    variance: float = 1
    """Of one trial of a size."""

    def level(self, signal: str) -> SignalLevel:
        variance = self.variance * self.clustering / self.trials
        return level(SIGNALS[signal], self.value, self.trials, variance, self.clustering)


class Move(BaseModel):
    signal: str
    slice: str
    bar: float
    before: Mean
    after: Mean
    lately: float
    """The level of its last few bad steps."""

    def related(self) -> RelatedMove:
        before, after = (each.level(self.signal).value for each in (self.before, self.after))
        place = parts_of(self.slice)[0] or None
        return RelatedMove(signal=self.signal, category="", slice=place, before=before, after=after)


class Calm(BaseModel):
    """The traffic since the move was last seen."""

    trials: float = 0
    total: float = 0

    def rules_out(self, move: Move) -> bool:
        """The nearer the move has come to the bar, the more it takes. So a lucky stretch does not end it."""
        mean, level = self.total / self.trials, max(min(move.lately, move.after.value), move.bar)
        if SIGNALS[move.signal].kind == "size":
            distance = (level - mean) ** 2 / (2 * max(move.after.variance, 0.01))
        else:
            distance = float(
                scipy.special.rel_entr(mean, level) + scipy.special.rel_entr(1 - mean, max(1 - level, 0.001))
            )
        evidence = self.trials / move.after.clustering * distance
        return self.trials >= (_LEAST_CALM if evidence >= _CALM_EVIDENCE else _MOST_CALM)


class FastIncident(BaseModel):
    key: str
    moves: list[Move]
    """The first is the headline."""
    onset: int
    last_bad: int
    last_seen: int
    followed: int
    told: int
    paged: int
    """These six are steps."""
    calm: Calm = Calm()
    closed: int | None = None
    """It accounts for no request from this step on."""

    @property
    def finding(self) -> Finding:
        head = self.moves[0]
        slice_, *overlaps = parts_of(head.slice)
        return Finding(
            key=self.key,
            cell=Cell(head.signal, "", slice_),
            overlaps=tuple(overlaps),
            onset=moment_of(self.onset),
            until=moment_of(self.last_bad + 1),
            before=head.before.level(head.signal),
            after=head.after.level(head.signal),
            also=tuple(move.related() for move in self.moves[1:9]),
        )

    def slices(self, signal: str) -> list[str]:
        return [move.slice for move in self.moves if move.signal == signal]

    def follow(self, steps: Steps, end: int) -> list[tuple[int, str, Finding]]:
        """Take in the steps before `end`. Returns the news, each with why it has ended, if it has."""
        head = self.moves[0]
        news: list[tuple[int, str, Finding]] = []
        steps, column = steps.between(self.followed, end), WATCHED.index(head.signal)
        rows = steps.rows_of(head.slice)
        sums = zip(steps.trials[rows, column].tolist(), steps.totals[rows, column].tolist(), strict=True)
        own = dict(zip(steps.step[rows].tolist(), sums, strict=True))
        for step in steps.step[steps.rows_of("")].tolist():
            trials, total = own.get(step, (0, 0))
            if why := self._take(step, trials, total) if trials else self._is_gone(step):
                self.closed = step + 1
                return [*news, (step, why, self.finding)]
            pause = min(max((self.told - self.onset) // 20, MINUTE), 10 * MINUTE)
            if self.last_bad == step and step - self.told >= pause:
                self.told = step
                news.append((step, "", self.finding))
        self.followed = max(self.followed, end)
        return news

    def _take(self, step: int, trials: float, total: float) -> str:
        head, calm = self.moves[0], self.calm
        self.last_seen, calm.trials, calm.total = step, calm.trials + trials, calm.total + total
        after = head.after
        if calm.total > calm.trials * head.bar:
            if total > trials * head.bar:
                kept = 0.5 ** (calm.trials / _LATELY)
                head.lately = head.lately * kept + calm.total / calm.trials * (1 - kept)
                after.value = (after.value * after.trials + calm.total) / (after.trials + calm.trials)
                after.trials += calm.trials
                self.last_bad, self.calm = step, Calm()
            return ""
        over = step - self.last_bad >= _CALM_FOR and calm.rules_out(head)
        return "Back at its usual level" if over else ""

    def _is_gone(self, step: int) -> str:
        """A version that gets no more traffic was rolled back, but a tenant may only be asleep."""
        head = self.moves[0]
        pause = (self.last_seen + 1 - self.onset) / head.after.trials * head.after.clustering
        patience = max(_CALM_FOR, 20 * pause) if dimension_of(head.slice) in VERSIONS else DAY
        return GONE if step - self.last_seen >= patience else ""
