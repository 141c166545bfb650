"""One installation under load and faults, and what must hold afterwards."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from random import Random

from tests.e2e.chaos.load import Load


def run(name, installation, requests, kinds=None, count=0, seed=1):
    """Faults are spread over the load. Each strikes while the steps after it are being sent."""
    load, random, started = Load(installation, requests), Random(seed), time.monotonic()
    steps, chosen, peaks = load.steps(), list(islice(cycle(kinds or ()), count)), []
    random.shuffle(chosen)
    due = dict(zip(sorted(random.sample(range(1, len(steps)), count)), chosen, strict=True))

    def strike(kind, delay):
        time.sleep(delay)
        peaks.append(_peak_megabytes(installation))
        print(f"  {time.monotonic() - started:5.0f} s  {kind}", flush=True)
        kinds[kind]()

    with ThreadPoolExecutor(1) as saboteur:
        fault = saboteur.submit(int)
        for number, step in enumerate(steps):
            if number in due:
                fault.result()
                fault = saboteur.submit(strike, due[number], random.random() * 0.3)
            step()
        fault.result()
    stored = load.stored()
    peak, largest = max([*peaks, _peak_megabytes(installation)])
    counts = ", ".join(f"{len(rows):,} {kind}" for kind, rows in stored.items())
    cost = f"{load.retries} retries, {time.monotonic() - started:.0f} s, at most {peak} MB ({largest})"
    print(f"{name}: {counts}; {count} faults, {cost}", flush=True)
    for kind, acknowledged in load.acknowledged.items():
        assert len(stored[kind]) == acknowledged, f"{acknowledged} {kind} were acknowledged."
    letters = [letter["reason"] for letter in installation.api.rows("/v1/dead-letters")]
    assert letters == ["undecodable"] * installation.poisoned, f"Only poison may be set aside: {letters}."
    assert "@example.com" not in installation.logs(), "A log holds text."
    return stored


def _peak_megabytes(installation):
    """Of the largest process, with its name."""
    statuses = {
        name: Path(f"/proc/{each.process.pid}/status").read_text()
        for name, each in installation.processes.items()
    }
    return max((int(re.search(r"VmHWM:\s*(\d+)", text)[1]) // 1024, name) for name, text in statuses.items())


def compare(calm, broken):
    different = {
        kind: sorted({*calm[kind]} ^ {*broken[kind]})[:6] for kind in calm if calm[kind] != broken[kind]
    }
    assert not different, f"These differ from the calm run's: {different}"
