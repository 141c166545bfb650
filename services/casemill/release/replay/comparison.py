"""A run's two sides, compared blind, case by case and in both orders."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from casemill.lib.graders.blind import shown
from casemill.lib.ids import content_hash
from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.judge_figures import INVALID, TIE, UNSURE, by_slice, joint, position, share
from casemill.lib.stats.paired import effective_size
from casemill.release.replay import blind
from casemill.release.replay.tables.manifest import RunCase, cases_of, find_run
from casemill.release.replay.tables.results import ResultRow, results_of
from casemill.review.judges.public import JudgedText, Owner, RunningJob
from casemill_contracts.api.judge_reports import PairwiseReport, Wins
from casemill_contracts.api.replay import SIDES

_WINNERS = {"1": "baseline", "2": "candidate"}


class Match(NamedTuple):
    winner: str
    group: str
    slices: tuple[str, ...]


class _Pair(NamedTuple):
    case: RunCase
    results: tuple[ResultRow, ...]
    subjects: tuple[JudgedText, JudgedText]

    @property
    def by_rule(self) -> str | None:
        if self.subjects[0].conversation == self.subjects[1].conversation:
            return TIE
        broken = [
            any(g.passed is False and g.grader not in _OPINIONS for g in r.grades) for r in self.results
        ]
        return SIDES[broken[0]] if broken[0] != broken[1] else None


_OPINIONS = ("rubric", "agreement")
"""Differing from production is no fault here: whether it is better is the question."""


def compare(work: RunningJob) -> PairwiseReport:
    pairs = _pairs(work)
    matches = [
        Match(winner, pair.case.group_id, pair.case.slices) for pair in pairs if (winner := pair.by_rule)
    ]
    asked = [pair for pair in pairs if not pair.by_rule]
    choices = work.choose([pair.subjects for pair in asked])
    sealed = find_run(work.store, work.job.run_id).split == "holdout"
    longer, unsure = [], []
    for pair, choice in zip(asked, choices, strict=True):
        verdict, (one, other) = joint(choice.verdicts), pair.subjects
        matches.append(Match(winner := _WINNERS.get(verdict, verdict), pair.case.group_id, pair.case.slices))
        # The judge's words would show what a holdout holds.
        work.note(one, winner, "", () if sealed else choice.grades)
        if verdict in _WINNERS and one.length != other.length:
            longer.append((verdict == "1") == (one.length > other.length))
        unsure += [pair] * (verdict == UNSURE)
    queued = unsure[: work.context.settings.judges.max_queued]
    outputs = ((pair.case, result) for pair in queued for result in pair.results)
    work.outcome.extend(blind.queue(outputs, work.context.now()))
    return PairwiseReport(
        **dict(_tally(matches)),
        items=len(pairs),
        by_rule=len(pairs) - len(asked),
        position=position([choice.verdicts for choice in choices]),
        longer_wins=share(sum(longer), len(longer)),
        queued=len(queued),
        slices=by_slice(matches, _tally),
    )


def _pairs(work: RunningJob) -> list[_Pair]:
    """The first attempts of the cases that both sides answered."""
    run_id, pairs = work.job.run_id, []
    results = {(r.case_id, r.config): r for r in results_of(work.store, run_id) if r.attempt == 1}
    for case in sorted(cases_of(work.store, run_id), key=lambda case: content_hash(case.case_id)):
        both = tuple(results[key] for side in SIDES if (key := (case.case_id, side)) in results)
        subjects = [
            JudgedText(
                case.case_id, Owner.of(case), shown(case.conversation, r.output), blind.rubric_of(case)
            )
            for r in both
            if r.output
        ]
        if len(subjects) == 2:
            pairs.append(_Pair(case, both, (subjects[0], subjects[1])))
    return pairs[: work.job.most]


def _tally(matches: Sequence[Match]) -> Wins:
    winners = Counter(match.winner for match in matches)
    wins = share(winners["candidate"], winners["candidate"] + winners["baseline"])
    if wins.value is not None:
        worth = effective_size([*Counter(match.group for match in matches if match.winner in SIDES).values()])
        low, high = clopper_pearson(wins.value * worth, worth)
        wins = wins.model_copy(update={"low": low, "high": high})
    return Wins(winners={name: winners[name] for name in (*SIDES, TIE, UNSURE, INVALID)}, candidate_wins=wins)
