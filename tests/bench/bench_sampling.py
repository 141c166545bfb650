"""The quality estimate in seeded simulation, and the time to seal a million requests."""

import resource
import tempfile
import time
from datetime import timedelta
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.stats import binom

from casemill.lib.stats.intervals import clopper_pearson
from casemill.platform.db.times import window_start
from casemill.platform.settings.settings import Settings
from casemill.review.sampling.schedule import due_on_tick
from casemill.review.sampling.seal import open_frames, seal_opened
from casemill.review.sampling.tables.frames import sealed_frames
from tests.support import survey
from tests.support.harness import running
from tests.support.sampled_traffic import label_rows

RUNS, MONTHS, REQUESTS = 3000, 200, 1_000_000


def uniform_width(labels, failure):
    """The mean width of Clopper-Pearson on a simple random sample."""
    counts = np.arange(*(binom.interval(1 - 1e-9, labels, failure) + np.array([0, 1])))
    widths = [high - low for low, high in (clopper_pearson(count, labels) for count in counts)]
    return float(np.dot(binom.pmf(counts, labels, failure), widths))


def report(name, found, failure):
    labels = round(found.labels)
    print(
        f"{name:52} bias {100 * found.bias:+.2f}  covers {found.coverage:.1%}  width {100 * found.width:5.2f}"
        f"  uniform {100 * uniform_width(labels, failure):5.2f}  ({labels} labels)"
    )


def report_labels(found):
    needed = next(n for n in range(100, 2000) if uniform_width(n, 0.1) <= found.width)
    print(f"  uniform sampling needs {needed} labels for that width, of which 200 are {200 / needed:.0%}")


def learned():
    topics = cache(lambda seed, **shape: survey.with_topics(survey.FLAGGED, seed, **shape))
    kinds = topics(0)
    best = sum(kind.share * np.sqrt(kind.failure * (1 - kind.failure)) for kind in kinds) ** 2 / (0.1 * 0.9)
    print(
        f"Topics. Neyman allocation by the true rates needs {best:.1%} of uniform's labels for the same variance."
    )
    days = survey.aged(lambda run, _: topics(run), RUNS // 20, 30)
    for first, last in ((1, 10), (1, 5), (6, 10), (11, 30)):
        found = survey.score([*chain(*days[first - 1 : last])])
        report(f"15% of traffic has 70% of the rest, days {first} to {last}", found, 0.1)
        report_labels(found)
    for name, traffic in (
        ("Topics tell nothing", lambda run, _: topics(run, held=0.15)),
        (
            "Other topics fail on day 11 than were learned",
            lambda run, day: topics(2 * run + day // 10, topics=30),
        ),
    ):
        days = survey.aged(traffic, RUNS // 20, 20)
        report(f"{name}, days 11 to 20", survey.score([*chain(*days[10:])]), 0.1)


def simulate():
    print(
        "Points of pass rate. Targets: bias within 0.2, coverage 95%, and no wider than uniform at 5% feedback."
    )
    print("Baseline: Clopper-Pearson on a uniform sample of as many labels, taken over the whole period.")
    report("5% feedback, failure over-reported threefold", survey.daily(survey.SPARSE, RUNS), 0.1)
    report("  with the queue half done", survey.daily(survey.SPARSE, RUNS, done=0.5), 0.1)
    report("  with eight more weak signals and two models", survey.daily(survey.CROWDED, RUNS), 0.1)
    report(
        "  the slice of the model that serves 30%", survey.daily(survey.CROWDED, RUNS, ("model", "b")), 0.146
    )
    for failure in (0.02, 0.4):
        kinds = survey.with_control(failure, *survey.THUMBS)
        report(f"  when {failure:.0%} fail", survey.daily(kinds, RUNS), failure)
    flagged = survey.daily(survey.FLAGGED, RUNS)
    report("Signals flag 60% of failures at 75% precision", flagged, 0.1)
    report_labels(flagged)
    report("  with the queue half done", survey.daily(survey.FLAGGED, RUNS, done=0.5), 0.1)
    for uneven, name in ((False, "30 days pooled"), (True, "30 days, each 5 to 100% labelled")):
        overall, model = survey.monthly(MONTHS, uneven)
        report(name, overall, 0.123)
        report("  the slice of the model that serves 30%", model, 0.18)


def fill(store, day, first=0):
    store.execute(
        """
        INSERT INTO requests (trace_key, version, app, request_id, sample_id, aliases, origin, started_at,
                              arrived_at, tenant, model, language, latency_ms, error, tools, failed_tools, topic_id)
        SELECT lower(hex(sipHash128(number))) AS key, 1, 'shop', concat('r', toString(number)) AS id,
               concat('smp_', substring(key, 1, 20)), [id, key], 'live',
               {day:DateTime64(6, 'UTC')}
                   + toIntervalMillisecond(intDiv(number % {n:UInt64} * 86400000, {n:UInt64})) AS at, at,
               concat('t', toString(number % 199)), ['a', 'a', 'b'][number % 3 + 1], if(number % 101, 'en', 'zh'),
               exp(randNormal(7, 0.6)), if(number % 97, NULL, 'Timeout'), ['search'], if(number % 53, [], ['search']),
               toString(cityHash64(id) % 50)
        FROM numbers({first:UInt64}, {n:UInt64})
        """,
        day=day,
        n=REQUESTS,
        first=first,
    )
    store.execute(
        """
        INSERT INTO feedback (feedback_id, target, type, value, origin, given_at, arrived_at)
        SELECT trace_key, request_id, 'rating', cityHash64(request_id) % 10 > 2, 'live', started_at, arrived_at
        FROM requests WHERE cityHash64(trace_key) % 20 = 0 AND started_at >= {day:DateTime64(6, 'UTC')}
        """,
        day=day,
    )


def timed(name, work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{name:52} {time.perf_counter() - wall:6.2f} s, {time.process_time() - cpu:6.2f} s of CPU")


def seal():
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        context, store = casemill.context, casemill.store
        today = window_start(casemill.clock(), timedelta(days=1))
        now = today + timedelta(hours=1)
        fill(store, today - timedelta(days=1))
        store.execute("OPTIMIZE TABLE requests")

        def work(now=now):
            if due := due_on_tick(context, now):
                open_frames(context, due)
            seal_opened(context, "live")

        timed(f"Sealing {REQUESTS:,} requests (target: seconds)", work)
        [frame] = sealed_frames(store)
        assert (frame.population, frame.drawn) == (REQUESTS, 200)
        casemill.settle()
        timed("A tick with nothing due", work)
        for path in ("/samples", "/quality") * 2:
            timed(
                f"The page {path} (target 0.5 s)",
                lambda path=path: casemill.http.get(path).raise_for_status(),
            )
        topics = "SELECT sample_id, topic_id FROM requests WHERE sample_id IN (SELECT sample_id FROM draws)"
        passes = {row["sample_id"]: int(row["topic_id"]) % 4 > 0 for row in store.query(topics)}
        store.insert(chain(*(label_rows(*each, "simulated") for each in passes.items())))
        fill(store, today, REQUESTS)
        store.execute("OPTIMIZE TABLE requests")
        timed("Sealing the next, by a learned risk", lambda: work(now + timedelta(days=1)))
        assert sealed_frames(store)[0].risk_scores
        print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")


def main(data: Path) -> None:
    simulate()
    learned()
    seal()
