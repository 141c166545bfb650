"""Twenty labelers at once through the HTTP API, the speed of an import, and kappa's intervals."""

import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

from casemill.lib.stats.kappa import cohen, fleiss
from casemill.platform.settings.settings import Settings
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import TransitionRow
from tests.support.harness import running
from tests.support.labeling import Person, draw, send_labels

LABELERS, TASKS, IMPORTED, RUNS = 20, 150, 1000, 1000


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        concurrent_labelers(casemill)
        bulk_import(casemill)
    kappa_coverage()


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
