"""What the API and the pages say about runs and shadows. None of it is the text of a request."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from casemill.lib.stats.intervals import clopper_pearson
from casemill.platform.stage import Context
from casemill.release.replay.control import SILENCE
from casemill.release.replay.hooks import SIGNED_OFF
from casemill.release.replay.progress import Tally, attempts_planned, tallies
from casemill.release.replay.tables import shadows
from casemill.release.replay.tables.manifest import RunRow
from casemill.release.replay.tables.results import FINAL, is_settled
from casemill.release.replay.tables.shadows import Bucket, Shadow
from casemill.release.replay.tables.status import RunStatus, status_of
from casemill_contracts.api.replay import SIDES, RunSummary, ShadowSummary, SideName, SideSummary

_SHADOW_HISTORY = timedelta(days=14)
_WAITING = "An engine is limiting the rate (HTTP 429), so the run waits until {:%Y-%m-%d %H:%M:%S} UTC."


def is_blind(context: Context, run: RunRow) -> bool:
    return run.manifest.policy.blind and not context.ask(SIGNED_OFF)(context.store, run.run_id)


def summaries(context: Context, runs: Sequence[RunRow]) -> list[RunSummary]:
    store, ids = context.store, [run.run_id for run in runs]
    statuses = {status.run_id: status for status in store.among(RunStatus, "run_id", ids)}
    planned, counted = attempts_planned(store, ids), tallies(store, ids)
    found, now = [], context.now()
    for run in runs:
        status, manifest, blind = statuses[run.run_id], run.manifest, is_blind(context, run)
        own = [tally for tally in counted if tally.run_id == run.run_id]
        silent = not status.ended and now - status.at > SILENCE
        baseline, candidate = (_side("hidden" if blind else manifest.name(side), side, own) for side in SIDES)
        until = status.waiting_until if not silent and (status.waiting_until or now) > now else None
        owed = len(SIDES) * planned.get(run.run_id, 0)
        unanswered = manifest.function and sum(
            candidate.statuses.get(each, 0) for each in FINAL
        ) < planned.get(run.run_id, 0)
        found.append(
            RunSummary(
                **run.model_dump(include={"run_id", "manifest_hash", "created_by", "created_at"}),
                **manifest.model_dump(include={"mode", "cases", "regrade_of", "policy_hash"}),
                state="interrupted" if silent else status.state,
                ended=status.ended,
                resumable=status.resumable
                and not (manifest.regrade_of or unanswered)
                and (status.ended or silent),
                reason=_WAITING.format(until) if until else status.reason,
                waiting_until=until,
                set=manifest.source.title,
                snapshot_id=manifest.source.snapshot_id,
                left_out=manifest.source.left_out,
                planned=owed,
                done=sum(tally.results for tally in own if tally.status != "skipped"),
                unsettled=owed - sum(each.results for each in own if is_settled(each.status, each.reason)),
                baseline=baseline,
                candidate=candidate,
                blind=blind,
            )
        )
    return found


def _side(name: str, side: SideName, counted: Sequence[Tally]) -> SideSummary:
    own = [tally for tally in counted if tally.config == side]
    statuses: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for tally in own:
        statuses[tally.status] += tally.results
        reasons[tally.reason] += tally.results
    del reasons[""]
    costs = [tally.total_cost for tally in own if tally.total_cost is not None]
    return SideSummary(
        name=name,
        statuses=statuses,
        reasons=reasons,
        tokens=sum(tally.tokens for tally in own),
        cost=sum(costs) if costs else None,
        attempted_writes=sum(tally.writes for tally in own),
    )


def shadow_buckets(context: Context, shadow: Shadow) -> list[Bucket]:
    end = shadow.stopped_at or context.now()
    since = max(shadow.started_at, end - _SHADOW_HISTORY)
    minutes = next((each for each in (5, 15, 60) if end - since <= timedelta(minutes=each * 72)), 360)
    return shadows.buckets(context.store, shadow.shadow_id, since, timedelta(minutes=minutes))


def shadow_summary(context: Context, shadow: Shadow) -> ShadowSummary:
    buckets = shadow_buckets(context, shadow)
    agreed, graded = sum(each.agreed for each in buckets), sum(each.graded for each in buckets)
    low, high = clopper_pearson(agreed, graded)
    last = [
        status_of(context.store, run_id)
        for run_id in shadows.latest_batches(context.store, shadow.shadow_id, 1)
    ]
    return ShadowSummary(
        **dict(shadow),
        model=shadow.engine.model,
        state="stopped" if shadow.stopped_at else "on",
        problem=next((status.reason for status in last if status.state == "failed"), ""),
        mirrored=sum(each.mirrored for each in buckets),
        graded=graded,
        agreement=agreed / graded if graded else None,
        low=low,
        high=high,
    )
