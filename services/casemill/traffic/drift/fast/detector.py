"""The fast path's test: screens every step, reviews what looks bad, and follows each incident to its end."""

import base64
import io
import math
import zlib
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydantic import BaseModel

from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.fast.baselines import LONGEST_RUN, Alarm, Baselines, tolerated
from casemill.traffic.drift.fast.findings import Finding, FindingUpdate
from casemill.traffic.drift.fast.incidents import GONE, Calm, FastIncident, Mean, Move
from casemill.traffic.drift.fast.locating import locate
from casemill.traffic.drift.fast.review import (
    EVIDENCE_BESIDE_BURSTS,
    Suspects,
    clustering,
    could_pass,
    with_true_ids,
)
from casemill.traffic.drift.fast.silence import Silences
from casemill.traffic.drift.fast.steps import (
    HOUR,
    IS_SIZE,
    MINUTE,
    WATCHED,
    Requests,
    Source,
    Steps,
    moment_of,
    step_of,
)
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.slices import dimension_of
from casemill_contracts.dimensions import VERSIONS

_READ = 6 * HOUR
_BLOCK, _YOUNG_BLOCK, _YOUNG_FOR = 10 * MINUTE, MINUTE, 20 * MINUTE
_TOGETHER = 15 * MINUTE
"""Moves that begin within this many steps of each other can be one incident."""


class _State(BaseModel):
    judged: int
    block: tuple[int, int] | None = None
    accepted: int = 0
    incidents: list[FastIncident] = []
    """Those that have closed stay for as long as a review can reach back to them."""
    silences: Silences = Silences()
    names: list[str] = []


class Detector:
    """Gives the same news for the same traffic, however it is cut into calls of `advance`."""

    def __init__(self, start: datetime) -> None:
        self._state, self._baselines = _State(judged=step_of(start)), Baselines()

    @property
    def judged_until(self) -> datetime:
        return moment_of(self._state.judged)

    @property
    def open(self) -> list[Finding]:
        return [*(each.finding for each in self._open), *self._state.silences.open.values()]

    @property
    def signals(self) -> int:
        """How many have a baseline in all traffic."""
        return int(self._baselines.rows["known"][0].sum())

    @property
    def _open(self) -> list[FastIncident]:
        return [each for each in self._state.incidents if each.closed is None]

    def dump(self) -> str:
        state = self._state.model_copy(update={"names": list(self._baselines.index)})
        body = io.BytesIO()
        body.write(state.model_dump_json().encode() + b"\n")
        np.save(body, self._baselines.rows)
        return base64.b64encode(zlib.compress(body.getvalue())).decode()

    @classmethod
    def load(cls, dumped: str) -> "Detector":
        body, detector = io.BytesIO(zlib.decompress(base64.b64decode(dumped))), cls(moment_of(0))
        detector._state = _State.model_validate_json(body.readline())
        detector._baselines = Baselines(detector._state.names, np.load(body))
        return detector

    def resolve(self, key: str) -> None:
        """Close an incident. If it goes on, later traffic opens another."""
        self._close(key, accepted=False)

    def accept(self, key: str) -> None:
        """Close an incident, and learn afresh wherever it showed."""
        self._close(key, accepted=True)

    def _close(self, key: str, accepted: bool) -> None:
        self._state.silences.close(key, accepted)
        baselines = self._baselines
        for incident in [each for each in self._open if each.key == key]:
            incident.closed = self._state.judged
            for column in {WATCHED.index(move.signal) for move in incident.moves}:
                shows = baselines.rows["held"][:, column] | (baselines.rows["cusum"][:, column] > 0)
                for other in self._open:
                    shows[[baselines.index[name] for name in other.slices(WATCHED[column])]] = False
                if accepted:
                    baselines.forget(column, shows)
                else:
                    baselines.restart(column, shows)
            if accepted:
                self._state.accepted = self._state.judged

    def advance(
        self, source: Source, until: datetime, blind: Sequence[tuple[datetime, datetime]] = ()
    ) -> list[FindingUpdate]:
        """Judge the whole steps up to a time. `blind` is when requests could not arrive, which is no silence."""
        state, last = self._state, step_of(until)
        unseen = [(step_of(since), step_of(end) + 1) for since, end in blind]
        news: list[FindingUpdate] = []
        idle = False
        while (first := state.judged) < last:
            start = source.first_step(first, last) if idle else first
            end = min((start // _READ + 1) * _READ, last)
            steps = source.steps(start, end)
            if start > first:
                news += state.silences.advance(source, steps.between(0, 0), first, start, unseen)
            news += state.silences.advance(source, steps, start, end, unseen)
            idle = not len(steps.step)
            while len(steps.step):
                block_end = self._enter_block(int(steps.step[0]))
                news += self._judge(source, steps.between(0, block_end))
                steps = steps.between(block_end, end)
            state.judged = end
        return sorted(news, key=lambda each: (each.at, each.finding.silent))

    def _enter_block(self, step: int) -> int:
        """Blocks are short while there is much to learn. Returns the end of the step's block."""
        state, baselines = self._state, self._baselines
        if state.block and step < state.block[1]:
            return state.block[1]
        if state.block:
            first = state.block[0]
            for incident in state.incidents:
                if incident.last_bad >= first and incident.onset > first - LONGEST_RUN:
                    for move in incident.moves:
                        baselines.disregard(WATCHED.index(move.signal))
            baselines.learn(*state.block)
            self._hold(step)
        learning = max(baselines.newest_app(), state.accepted)
        width = _YOUNG_BLOCK if not state.block or step < learning + _YOUNG_FOR else _BLOCK
        state.block = step // width * width, (step // width + 1) * width
        return state.block[1]

    def _hold(self, step: int) -> None:
        """Keep what open incidents show in from being learned, and let go of the rest."""
        state, rows = self._state, self._baselines.rows
        if not state.incidents:
            return
        state.incidents = [
            i for i in state.incidents if i.closed is None or i.closed > step - 2 * LONGEST_RUN
        ]
        for column, signal in enumerate(WATCHED):
            slices = [name for incident in self._open for name in incident.slices(signal)]
            if not slices:
                rows["review_at"][rows["held"][:, column], column] = 0
                rows["held"][:, column] = False
            elif "" in slices:
                rows["held"][:, column] = True

    def _judge(self, source: Source, steps: Steps) -> list[FindingUpdate]:
        news = []
        for alarm in self._baselines.screen(steps):
            due = alarm.step >= self._baselines.row(alarm.name)["review_at"][alarm.column]
            if due and could_pass(alarm, self._baselines):
                news += self._follow(source, steps, alarm.step + 1)
                news += self._review(source, alarm)
        return news + self._follow(source, steps, int(steps.step[-1]) + 1)

    def _follow(self, source: Source, steps: Steps, end: int) -> list[FindingUpdate]:
        news: list[FindingUpdate] = []
        for incident in self._open:
            while heard := incident.follow(steps, end):
                step, why, _ = heard[-1]
                if moved := why == GONE and self._moved_on(source, incident, step):
                    heard[-1] = step, "", incident.finding
                news += (
                    FindingUpdate("ended" if why else "changed", moment_of(at + 1), f, why)
                    for at, why, f in heard
                )
                if not moved:
                    break
        return news

    def _moved_on(self, source: Source, incident: FastIncident, step: int) -> bool:
        """A rollback may not have helped. If the move went on elsewhere, that slice takes the headline."""
        baselines, signal, since = self._baselines, incident.moves[0].signal, incident.last_seen + 1
        alarm = Alarm(step, WATCHED.index(signal), "", max(since, step - HOUR), 0, 0, 0)
        around = self._read(source, alarm, "", alarm.since)
        around = around.only(~self._accounted(around, signal, but=incident))
        if not len(around) or locate(around, baselines, alarm.column, "", set()) is None:
            return False
        move = self._describe(alarm, around, around, since)
        inside = Suspects.of(around.only(around.within(move.slice)), baselines, move.slice, alarm.column)
        if inside.without_loop().evidence() < EVIDENCE_BESIDE_BURSTS:
            return False
        incident.moves[0] = move
        incident.closed, incident.calm, incident.followed = None, Calm(), step + 1
        incident.last_bad = incident.last_seen = incident.told = step
        baselines.row(move.slice)["held"][alarm.column] = True
        return True

    def _read(self, source: Source, alarm: Alarm, name: str, since: int) -> Requests:
        requests = source.requests(WATCHED[alarm.column], name, since, alarm.step + 1)
        return with_true_ids(requests, self._baselines)

    def _accounted(self, requests: Requests, signal: str, but: FastIncident | None = None) -> Flags:
        accounted = np.zeros(len(requests), bool)
        for incident in self._state.incidents:
            if incident is not but and (slices := incident.slices(signal)):
                accounted |= requests.within(*slices) & (requests.step < (incident.closed or math.inf))
        return accounted

    def _review(self, source: Source, alarm: Alarm) -> list[FindingUpdate]:
        baselines, column, signal = self._baselines, alarm.column, WATCHED[alarm.column]
        row, age = baselines.row(alarm.name), alarm.step - alarm.since
        told = [incident for incident in self._open if incident.slices(signal)]
        if any({"", alarm.name} & set(incident.slices(signal)) for incident in told):
            row["held"][column] = True
            return []
        row["review_at"][column] = alarm.step + 1 + min(age // 10, 5 * MINUTE)
        requests = self._read(source, alarm, alarm.name, alarm.since)
        if not len(requests):  # they have been erased since
            return []
        everything = Suspects.of(requests, baselines, alarm.name, column)
        accounted = self._accounted(requests, signal)
        with_loop = everything.only(~accounted).without_newcomer(baselines, column)
        suspects = with_loop.without_loop()
        row["looping"][column] = suspects.excess.sum() <= 0 < with_loop.excess.sum()
        if (latest := suspects.since_onset()).is_incident():
            return [self._report(source, alarm, latest)]
        if suspects.excess.sum() <= 0:
            if everything.excess[accounted].sum() > 0:
                row["held"][column] = True
                lasted = max((alarm.step - incident.onset for incident in told), default=0)
                row["review_at"][column] = alarm.step + min(max(lasted // 2, MINUTE), HOUR)
            elif age >= 10 * MINUTE:
                row["excused"][column] = True
        return []

    def _report(self, source: Source, alarm: Alarm, suspects: Suspects) -> FindingUpdate:
        """Open an incident, or add the move to the one that it is part of."""
        signal, found = WATCHED[alarm.column], suspects.requests
        # Halfway between the bar and the new level, a stray hit before the move does not pass for its start.
        rise = suspects.excess.sum() / found.trials.sum()
        found = suspects.since_onset(suspects.excess - found.trials * rise / 3).requests
        onset = int(found.step.min())
        incident = next((each for each in self._open if _belongs(signal, onset, found, each)), None)
        around = (
            found if not alarm.name and not self._state.incidents else self._read(source, alarm, "", onset)
        )
        around = around.only(~self._accounted(around, signal, but=incident))
        move = self._describe(alarm, around, found, onset)
        if incident is None:
            incident = FastIncident(
                key=f"{signal} {alarm.name} {alarm.step}",
                moves=[move],
                onset=onset,
                **dict.fromkeys(("last_bad", "last_seen", "told", "paged"), alarm.step),
                followed=alarm.step + 1,
            )
            self._state.incidents.append(incident)
            news = FindingUpdate(
                "started",
                moment_of(alarm.step + 1),
                incident.finding,
                "A large change that is still going on",
            )
        else:
            if move.slice in incident.slices(signal):  # it lies beside what is known, and not around it
                move = self._describe(alarm, found, found, onset)
            _join(incident, move, around, alarm.step)
            news = FindingUpdate("changed", moment_of(alarm.step + 1), incident.finding)
        for name in (alarm.name, move.slice):
            self._baselines.row(name)["held"][alarm.column] = True
        if not move.slice:
            self._baselines.rows["held"][:, alarm.column] = True
        return news

    def _describe(self, alarm: Alarm, around: Requests, found: Requests, onset: int) -> Move:
        """Where the move lies, and its levels."""
        baselines, column = self._baselines, alarm.column
        seen = {name for each in (around, found) for group in each.groups for name in group}
        rows = {name: baselines.row(name) for name in seen if name in baselines.index}
        new = {
            name
            for name, row in rows.items()
            if dimension_of(name) in VERSIONS and row["inherits"][column] and row["born"] >= onset - _TOGETHER
        }
        name = locate(around, baselines, column, "", new) if around is not found or not alarm.name else None
        # A busy slice's sample may hold too little of a thin one, or show some other move.
        if name is None or found.within(name).mean() < 0.25:
            name, around = locate(found, baselines, column, alarm.name, new) or alarm.name, found
        if name not in rows or rows[name]["born"] > alarm.step:
            name, around = alarm.name, found
        inside = around.only(around.within(name))
        own = rows[name]
        if name in new or not own["known"][column]:
            own = rows[alarm.name] if rows[alarm.name]["known"][column] else baselines.row("")
        trials, values = float(inside.trials.sum()), inside.totals / inside.trials
        after = Mean(
            value=inside.totals.sum() / trials,
            trials=trials,
            clustering=clustering(inside, bool(IS_SIZE[column])),
            variance=values.var(),
        )
        before = Mean(
            value=own["usual"][column],
            trials=max(own["trials"][column], 1),
            clustering=after.clustering,
            variance=after.variance,
        )
        bar = float(tolerated(np.array(before.value), bool(IS_SIZE[column])))
        return Move(
            signal=WATCHED[column],
            slice=name,
            bar=min(bar, (before.value + after.value) / 2),
            before=before,
            after=after,
            lately=after.value,
        )


def _belongs(signal: str, onset: int, found: Requests, incident: FastIncident) -> bool:
    together = abs(onset - incident.onset) <= _TOGETHER
    if incident.slices(signal):
        # What began after the page is news. A thin slice shows its start late, by about three sessions.
        sessions = len(np.unique(found.session[found.totals > 0]))
        doubt = 3 * (int(found.step.max()) + 1 - onset) // sessions
        return together and onset - doubt < incident.paged
    follows = any(move.signal in SIGNALS[signal].follows for move in incident.moves)
    inside = found.within(*(move.slice for move in incident.moves))
    return (together or follows) and bool(found.totals[inside].sum() >= found.totals.sum() / 3)


def _join(incident: FastIncident, move: Move, around: Requests, step: int) -> None:
    """A cause takes the headline from its effect, and a slice from one that it holds."""
    head = incident.moves[0]
    was = around.within(head.slice)
    wider = move.signal == head.signal and around.within(move.slice)[was].sum() >= 0.8 * was.sum()
    if wider or move.signal in SIGNALS[head.signal].follows:
        incident.moves = [move, *incident.moves[int(wider) :]]
        incident.last_bad, incident.last_seen, incident.calm = step, step, Calm()
    else:
        incident.moves.append(move)
