"""Scoring a random share of traffic, frame by frame, for the quality estimate."""

import math
from datetime import timedelta

from casemill.lib.stats.judge_figures import UNSURE
from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS
from casemill.platform.stage import Link, Outcome, Ref
from casemill.review.judges import subjects
from casemill.review.judges.running_job import RunningJob
from casemill.review.judges.tables.jobs import JobRow
from casemill.review.judges.tables.scores import ScoredFrame, ScoreRow, spoiled, unscored
from casemill.review.sampling.public import FrameRow, MemberRow, lowest
from casemill.traffic.redaction.public import content_hashes
from casemill_contracts.events.samples import DrawRequested, Purpose
from casemill_contracts.topics import DRAWS

# Samples keep their text and other requests lose it, so an older frame could give no random share.
_OLDEST = timedelta(days=UNSAMPLED_TEXT_DAYS - 1)
_SETTLE_SECONDS = 5
_KEYS_PER_EVENT = 500


def score_frames(work: RunningJob) -> None:
    now = work.context.now()
    for frame in unscored(work.store, now - _OLDEST, spoiled(work.store, work.job, now)):
        work.context.pipeline.commit("judges", _score(work, frame))


def _chosen(job: JobRow, frame: FrameRow) -> FrameRow:
    """The frame as if it had drawn the judge's share. Its draws come first in each stratum's random order."""
    # The frames of a window divide the budget of labels, and the judge's likewise.
    share = min(job.share, job.most * frame.drawn / frame.window_budget / frame.population)
    strata = [
        s.model_copy(update={"drawn": max(s.drawn, math.ceil(share * s.population))}) for s in frame.strata
    ]
    return frame.model_copy(update={"strata": strata})


def _score(work: RunningJob, frame: FrameRow) -> Outcome:
    job, context = work.job, work.context
    in_order = lowest(work.store, [_chosen(job, frame)])
    members = {each.sample_id: (name, each) for (_, name), found in in_order.items() for each in found}
    _deep_pass(work, [member for _, member in members.values()])
    texts = subjects.samples(work.store, members)
    outcome, unsure = Outcome(), []
    for text, opinion in zip(texts, work.score(job.judge_id, texts), strict=True):
        stratum, member = members[text.subject_id]
        passed = {"pass": True, "fail": False}.get(opinion.verdict)
        own = {"stratum": stratum, "judge_id": job.judge_id, "passed": passed, "at": context.now()}
        outcome.rows.append(ScoreRow.model_validate(dict(member) | own))
        made, source = Ref("judging", job.job_id), Ref("sample", member.sample_id)
        outcome.links.append(Link(made, source, member.request_id, member.sample_id, note="score"))
        unsure += [member] * (opinion.verdict == UNSURE)
    drawn = {each.sample_id for s in frame.strata for each in in_order[frame.frame_id, s.name][: s.drawn]}
    outside = [member for member in unsure if member.sample_id not in drawn]
    outcome.events += _draws(job, "targeted", outside[: context.settings.judges.max_queued])
    outcome.marks.append(ScoredFrame(frame_id=frame.frame_id, judge_id=job.judge_id, at=context.now()))
    return outcome


def _deep_pass(work: RunningJob, members: list[MemberRow]) -> None:
    """A judge reads only samples, as people do."""
    frozen = content_hashes(work.store, (member.sample_id for member in members))
    if events := _draws(work.job, "judge", [member for member in members if member.sample_id not in frozen]):
        work.check_in()
        work.context.pipeline.commit("judges", Outcome(events=[*events]))
        while not work.context.pipeline.settle(_SETTLE_SECONDS, DRAWS):
            work.check_in()


def _draws(job: JobRow, purpose: Purpose, members: list[MemberRow]) -> list[DrawRequested]:
    keys = [member.trace_key for member in members]
    parts = (tuple(keys[start : start + _KEYS_PER_EVENT]) for start in range(0, len(keys), _KEYS_PER_EVENT))
    return [
        DrawRequested(purpose=purpose, source_kind="judging", source_id=job.job_id, trace_keys=p)
        for p in parts
    ]
