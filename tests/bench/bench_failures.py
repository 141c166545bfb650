"""The shares of failure codes and their trends in seeded simulation, and the time to rank them on a large store."""

import random
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np

from casemill.platform.settings.settings import Settings
from casemill.review.sampling.schedule import due_on_import
from casemill.review.sampling.seal import seal_opened
from casemill.traffic.topics.tables import TopicRow
from tests.support import coded_survey, survey
from tests.support.harness import running
from tests.support.sampled_traffic import DAY, draws, label_rows

RUNS, PAIRS, REQUESTS, DAYS = 1000, 300, 1_000_000, 60


def simulate():
    for name, days, done in ("1 day", 1, 1.0), ("1 day, half done", 1, 0.5), ("7 days", 7, 1.0):
        held, bias = coded_survey.coverage(RUNS, days, done=done)
        print(
            f"{name:20} covers {held.mean():.1%}, the worst code {held.min():.1%}; "
            f"largest bias {100 * abs(bias).max():.2f} points"
        )
    for boost in 1, 2, 3:
        said = list(coded_survey.directions(PAIRS, 7, boost))
        found = np.mean([each.get("code_1") == "rising" for each in said])
        false = np.mean([bool(each.keys() - ({"code_1"} if boost > 1 else set())) for each in said])
        print(
            f"Week on week, the first code times {boost}: rising in {found:.1%}; a false trend in {false:.1%}"
        )


def simulate_topics():
    """The survey's slices stand in for 20 topics, of which every fourth fails twice as often."""
    sizes = 1 / np.arange(1, 21)
    kinds = [
        survey.Kind(kind.signal, kind.share * size, min(kind.failure * (1 + (n % 4 == 3)), 0.95), str(n))
        for kind in survey.SPARSE
        for n, size in enumerate(sizes / sizes.sum())
    ]
    held = []
    for run in range(RUNS):
        traffic = survey.Survey(run)
        traffic.window(kinds)
        found = traffic.results(*(("model", str(n)) for n in range(20)))
        held.append([each.rate.low <= truth <= each.rate.high for truth, each in found])
    print(f"Topics, 1 day: covers {np.mean(held):.1%}, the worst {np.mean(held, axis=0).min():.1%}")


def fill(casemill, requests=REQUESTS):
    """With 40 topics and 52 codes. Every draw is labelled, under a second guideline from the middle on."""
    casemill.store.execute(
        """
        INSERT INTO requests (trace_key, version, app, request_id, sample_id, aliases, origin, started_at,
                              arrived_at, model, topic_id)
        SELECT lower(hex(sipHash128(number))) AS key, 1, 'shop', concat('r', toString(number)) AS id,
               concat('smp_', substring(key, 1, 20)), [id, key], 'import',
               {day:DateTime64(6, 'UTC')} + toIntervalSecond(intDiv(number * {seconds:UInt64}, {n:UInt64})),
               now64(6) - 1, 'a', concat('t', toString(floor(pow(cityHash64(number) % 1000 / 1000, 2) * 40)))
        FROM numbers({n:UInt64})
        """,
        day=DAY,
        seconds=int(timedelta(days=DAYS).total_seconds()),
        n=requests,
    )
    context, now = casemill.context, casemill.clock()
    context.store.insert(due_on_import(context, now))
    # Without their events, so that no other stage has work to do.
    with mock.patch.object(
        context.pipeline, "commit", lambda _, made: context.store.insert([*made.rows, *made.marks])
    ):
        seal_opened(context, "import")
    facts = {"embedder": "", "vector": "", "found_at": now}
    context.store.insert(TopicRow(topic_id=f"t{n}", number=n, title=f"Topic {n}", **facts) for n in range(40))
    dice, rows = random.Random(0), []
    for draw in sorted(draws(casemill), key=lambda draw: draw["started_at"]):
        label, state = label_rows(draw["sample_id"], dice.random() > 0.1)
        codes = () if label.passed else (f"code_{int(52 * dice.random() ** 3)}",)
        version = "12"[int(draw["request_id"][1:]) >= requests / 2]
        rows += [label.model_copy(update={"codes": codes, "guideline_version": version}), state]
    casemill.store.insert(rows)
    return len(rows) // 2


def speed():
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        print(f"{REQUESTS:,} requests over {DAYS} days, with {fill(casemill):,} labels")
        for path in (
            *("/v1/quality?by=model", "/v1/quality?by=code", "/v1/quality?by=topic", "/quality"),
            *(
                "/v1/quality?by=model&guideline_version=2",
                "/v1/failures?by=code",
                "/v1/failures?days=7",
                "/failures",
            ),
        ):
            took = []
            for _ in range(3):
                began = time.process_time()
                casemill.http.get(path).raise_for_status()
                took.append(time.process_time() - began)
            print(f"{path:44} {min(took):5.2f} s of CPU")


def main(data: Path) -> None:
    simulate()
    simulate_topics()
    speed()
