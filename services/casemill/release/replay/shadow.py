"""Shadow mode: draw a share of live traffic, and replay it in small bulk runs."""

from datetime import datetime, timedelta

from casemill.lib.ids import content_hash, derive_id
from casemill.platform.stage import Context, Outcome, Tick
from casemill.release.replay import plan, traffic_sets
from casemill.release.replay.tables import shadows
from casemill.release.replay.tables.manifest import RunRow
from casemill.release.replay.tables.shadows import Shadow, ShadowCursor
from casemill.release.replay.tables.status import status_of
from casemill_contracts.api.replay import CaseSource, Limits
from casemill_contracts.events.samples import DrawRequested

_DAY = timedelta(days=1)
_BATCH_CASES = 500


def mirror(context: Context, tick: Tick) -> Outcome:
    outcome = Outcome()
    for shadow in shadows.shadows(context.store):
        if shadow.stopped_at is None:
            if tick.settled_until:
                # A sample is frozen when it is drawn, so late spans and feedback get their time first.
                outcome.extend(_draw(context, shadow, tick.settled_until - context.settings.grace))
            outcome.extend(_batch(context, shadow, tick.now))
    return outcome


def _draw(context: Context, shadow: Shadow, until: datetime) -> Outcome:
    store = context.store
    cursors = store.among(ShadowCursor, "shadow_id", [shadow.shadow_id])
    since = cursors[0].until if cursors else shadow.started_at
    if until <= since:
        return Outcome()
    allowed = max(0, shadow.max_per_day - shadows.drawn_since(store, shadow.shadow_id, context.now() - _DAY))
    arrivals = shadows.share_of_arrivals(store, shadow, since, until, allowed)
    keys = tuple(request.trace_key for request in traffic_sets.replayable(context, arrivals, allowed)[0])
    draw = DrawRequested(purpose="shadow", source_kind="shadow", source_id=shadow.shadow_id, trace_keys=keys)
    return Outcome(
        events=[draw] if keys else [], marks=[ShadowCursor(shadow_id=shadow.shadow_id, until=until)]
    )


def _batch(context: Context, shadow: Shadow, now: datetime) -> Outcome:
    store = context.store
    if not all(
        status_of(store, run_id).ended for run_id in shadows.latest_batches(store, shadow.shadow_id, 1)
    ):
        return Outcome()
    waiting = shadows.waiting(store, shadow.shadow_id, now - _DAY, shadow.max_per_day)
    source = CaseSource(kind="shadow", name=shadow.name)
    chosen = traffic_sets.from_samples(
        context, source, *traffic_sets.replayable(context, waiting, _BATCH_CASES)
    )
    if not chosen.cases:
        return Outcome()
    manifest = plan.manifest_of(chosen, shadow.engine)
    run = RunRow(
        run_id=derive_id("run", shadow.shadow_id, manifest.cases_hash),
        shadow=shadow.shadow_id,
        bulk=True,
        created_by=shadow.created_by,
        created_at=now,
        manifest=manifest,
        manifest_hash=content_hash(manifest),
    )
    return plan.start(run, chosen, Limits(), now + context.settings.replay.deadline, now)
