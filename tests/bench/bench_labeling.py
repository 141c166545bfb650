"""Twenty labelers at once through the HTTP API, the speed of an import and of the lead's pages, and intervals."""

import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from casemill.lib.stats.kappa import cohen, fleiss
from casemill.lib.stats.means import skewed_mean
from casemill.platform.settings.settings import Settings
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import TransitionRow
from casemill.review.labeling.team.width import Pool, labels_to_width
from tests.support.harness import running
from tests.support.labeling import Person, draw, send_labels
from tests.support.queued_survey import worked_in_queues
from tests.support.survey import FLAGGED, SPARSE, Survey

LABELERS, TASKS, IMPORTED, RUNS = 20, 150, 1000, 1000


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        concurrent_labelers(casemill)
        bulk_import(casemill)
        led_team(casemill)
    kappa_coverage()
    pace_coverage()
    uneven_queues()
    planned_width()


def work(person, seed):
    """Label until nothing is left. One submission in five is sent twice, and one task in ten is given back."""
    chance, spans, done = random.Random(seed), [], []
    while sample := person.take():
        began, action = time.monotonic(), chance.random()
        time.sleep(0.05)
        spans.append((sample, began, time.monotonic()))
        if action < 0.1:
            person.do("release")
            continue
        label = chance.choices(["pass", "fail"], [4, 1])[0]
        for _ in range(2 if action < 0.3 else 1):
            person.do("label", {"label": label})
        done.append((sample, str(seed), label))
    return spans, done


def concurrent_labelers(casemill):
    draw(casemill, [f"r{n}" for n in range(TASKS)])
    people = [Person(casemill, str(n)) for n in range(LABELERS)]
    cpu = time.process_time()
    with ThreadPoolExecutor(LABELERS) as pool:
        results = list(pool.map(work, people, range(LABELERS)))
    # A second or third label can fall due after the others have left.
    results += [work(Person(casemill, str(n)), n) for n in (LABELERS, LABELERS + 1)]
    casemill.settle()
    cpu = time.process_time() - cpu

    held = defaultdict(list)
    for sample, began, ended in (span for spans, _ in results for span in spans):
        held[sample].append((began, ended))
    shared = sum(a[1] > b[0] for spans in map(sorted, held.values()) for a, b in pairwise(spans))
    leases = sum(step.reason == "leased" for step in casemill.store.where(TransitionRow))
    shared += sum(map(len, held.values())) - leases  # two grants of one lease would leave one transition
    acknowledged = Counter(label for _, done in results for label in done)
    stored = Counter((row.sample_id, row.annotator, row.label) for row in casemill.store.where(LabelRow))
    unfinished = sum(task["state"] != "accepted" for task in casemill.api.rows("/v1/tasks"))
    print(f"{LABELERS} labelers, {TASKS} tasks, {leases} leases, {acknowledged.total()} labels")
    print(f"  shared leases {shared}, lost labels {(acknowledged - stored).total()}, ", end="")
    print(f"extra labels {(stored - acknowledged).total()}, unfinished tasks {unfinished} (target: 0 each)")
    print(f"  {cpu / acknowledged.total() * 1000:.0f} ms of CPU for each label, with its lease and its case")


def bulk_import(casemill):
    samples = draw(casemill, [f"i{n}" for n in range(IMPORTED)])
    cpu = time.process_time()
    send_labels(casemill, *((sample, "pass", "ada") for sample in samples))
    casemill.settle()
    print(
        f"Import of {IMPORTED:,} labels: {(time.process_time() - cpu) / IMPORTED * 1000:.1f} ms CPU each, with its case"
    )


def led_team(casemill, tasks=2000):
    def cpu_ms(action, times=10):
        began = time.process_time()
        for _ in range(times):
            action()
        return (time.process_time() - began) / times * 1000

    def label(person):
        person.take()
        person.api.http.get("/labeling").raise_for_status()
        person.do("label", {"label": "pass"})

    known = draw(casemill, [f"k{n}" for n in range(20)], language="zh")
    send_labels(casemill, *((sample, "pass", name) for sample in known for name in ("ada", "bo")))
    for language in "zh", "en":
        draw(casemill, [f"{language}{n}" for n in range(tasks // 2)], language=language)
    li = Person(casemill, "li")
    print(f"With {tasks:,} tasks waiting, in ms of CPU")
    print(f"  lease, page and label: {cpu_ms(lambda: label(li)):.0f}", end="")
    for sample in known:
        casemill.api.post("/v1/anchors", {"task": sample})
    casemill.api.post("/v1/queues", {"name": "zh", "where": ["language=zh"], "people": ["li"]})
    print(f"; in a queue with 20 anchors: {cpu_ms(lambda: label(li)):.0f}")
    for page in "queue", "queues", "labelers", "guideline":
        spent = cpu_ms(lambda page=page: casemill.http.get(f"/labeling/{page}").raise_for_status(), 3)
        print(f"  /labeling/{page}: {spent:.0f}")


def pace_coverage():
    print(f"Coverage of a pace's 95% interval, {RUNS:,} runs of log-normal times (baseline: Student's t)")
    chance, truth = np.random.default_rng(1), np.exp(3 + 0.8**2 / 2)
    for count in 10, 30, 200:
        runs = chance.lognormal(3, 0.8, (RUNS, count))
        covered = np.mean([found.low <= truth <= found.high for found in map(skewed_mean, runs)])
        margin = stdtrit(count - 1, 0.975) * runs.std(axis=1, ddof=1) / count**0.5
        print(
            f"  {count:3} labels: {covered:.1%}, baseline {np.mean(abs(runs.mean(axis=1) - truth) <= margin):.1%}"
        )


def uneven_queues():
    print(
        f"Queues at different speeds, {RUNS:,} days each (baseline: the estimate is not told of the queues)"
    )
    for chinese, done in (0.2, (1, 0.5)), (0.2, (0.4, 1)), (0.1, (0.2, 0.6)), (0.05, (0, 1)):
        found, baseline = (worked_in_queues(done, RUNS, chinese, marked=each) for each in (True, False))
        print(
            f"  {chinese:.0%} Chinese, {done[0]:.0%} and {done[1]:.0%} done: bias {found.bias * 100:+.1f} points, "
            f"covered {found.coverage:.1%}; baseline {baseline.bias * 100:+.1f}, {baseline.coverage:.1%}"
        )


def planned_width(runs=200):
    print(f"The estimate's width after the labels that were planned from the first 60, {runs} days each")
    for name, kinds, width in ("sparse", SPARSE, 0.1), ("sparse", SPARSE, 0.05), ("flagged", FLAGGED, 0.05):
        reached = []
        for run in range(runs):
            survey = Survey(run)
            survey.window(kinds, budget=2000)
            in_order = sorted(survey.draws, key=lambda each: each.position)
            pools = []
            for stratum in survey.frames[0].strata:
                given = [each.passed for each in in_order[:60] if each.stratum == stratum.name]
                size = stratum.population
                pools.append(Pool(stratum.drawn, size, size**2 / stratum.drawn, len(given), sum(given)))
            count = 60 + labels_to_width(pools, width)
            survey.draws = [*in_order[:count], *(each._replace(passed=None) for each in in_order[count:])]
            [(_, found)] = survey.results(("", ""))
            reached.append((found.rate.high - found.rate.low) * 100)
        low, middle, high = np.quantile(reached, (0.1, 0.5, 0.9))
        print(
            f"  {name}, {width * 100:.0f} points wanted: median {middle:.1f}, 80% from {low:.1f} to {high:.1f}"
        )


def kappa_coverage():
    print(f"Coverage of kappa's 95% interval, {RUNS:,} runs each (baseline: the large-sample standard error)")
    chance = np.random.default_rng(1)
    for tasks, rate, kappa in [
        (20, 0.2, 0.8),
        (50, 0.1, 0.6),
        (50, 0.3, 0.9),
        (200, 0.2, 0.4),
        (200, 0.1, 0.8),
    ]:
        differ = rate * (1 - rate) * (1 - kappa)
        shares = [1 - rate - differ, differ, differ, rate - differ]
        covered = defaultdict(list)
        for _ in range(RUNS):
            pairs = [divmod(int(cell), 2) for cell in chance.choice(4, tasks, p=shares)]
            if (found := cohen(pairs, 2)).kappa is None:
                continue
            pooled = fleiss(pairs, 2)
            covered["Cohen's"].append(found.low <= kappa <= found.high)
            covered["Fleiss'"].append(pooled.low <= kappa <= pooled.high)
            first, second = np.mean(pairs, axis=0)
            by_chance = first * second + (1 - first) * (1 - second)
            error = (found.observed * (1 - found.observed) / tasks) ** 0.5 / (1 - by_chance)
            covered["baseline"].append(bool(abs(found.kappa - kappa) <= 1.96 * error))
        figures = ", ".join(f"{name} {statistics.mean(hits):.1%}" for name, hits in covered.items())
        print(f"  {tasks:3} tasks, {rate:.0%} failures, kappa {kappa}: {figures}")
