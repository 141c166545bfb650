"""False alarms and delays of drift alerts, on Banking77 text and Azure lengths, beside Evidently's defaults."""

import csv
import os
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from casemill.platform.settings.settings import Settings
from tests.support.drift_traffic import DIMENSIONS, Material, Mood, Simulation, Window, daily
from tests.support.harness import running

UNCHANGED_WINDOWS = 3000
HISTORY = 24
"""How many windows a run has seen when its incident begins."""
RUNS = 30
EVIDENTLY_WINDOWS = 10


def material_from(datasets):
    topics = defaultdict(list)
    with (datasets / "banking77_queries.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            topics[row["intent"]].append(row["text"])
    with (datasets / "azure_llm_conv_trace.csv").open(encoding="utf-8") as file:
        lengths = [(int(row["ContextTokens"]), int(row["GeneratedTokens"])) for row in csv.DictReader(file)]
    return Material(list(topics.values()), lengths)


def line(measure, figure, target=""):
    print(f"{measure:<62}{figure:<46}{target and 'target: ' + target}", flush=True)


def unchanged(material, name, mood):
    """Half of the windows are one long run, and half are young installations, which know least."""
    counts = defaultdict(int)
    for seed, windows in enumerate([UNCHANGED_WINDOWS // 2, *[UNCHANGED_WINDOWS // 30] * 15]):
        for _, state, _ in Simulation(material, seed).run(windows, mood):
            counts[state] += 1
    for state, target in (("warn", "at most 5%"), ("page", "at most 0.14%")):
        figure = f"{counts[state] / UNCHANGED_WINDOWS:.2%} ({counts[state]} of {UNCHANGED_WINDOWS:,})"
        line(f"Unchanged windows that {state}, {name}", figure, target)


def incident(material, moods, signal, state, patience):
    """For each run: the windows until the state, the slice that was named then, and how many alerts there were."""
    for seed in range(RUNS):
        simulation = Simulation(material, 1000 + seed)
        before, during = moods(seed)
        simulation.run(HISTORY, before)
        for delay in range(1, patience + 1):
            reached = [
                simulation.evidence[name].cell for _, to, name in simulation.run(1, during) if to == state
            ]
            if cell := next((cell for cell in reached if cell.signal == signal), None):
                yield delay, cell.slice, len(simulation.evidence)
                break
        else:
            yield float("inf"), None, 0


def delays(runs, within):
    median, timely = statistics.median(run[0] for run in runs), sum(run[0] <= within for run in runs)
    return f"median {median:g}; {timely} of {len(runs)} runs within {within}"


def incidents(material):
    runs = list(incident(material, lambda _: (Mood(), Mood(longer=1.3)), "output_length", "page", 16))
    line("Output length +30%: windows until paged", delays(runs, 3), "median of at most 3")
    line("  one alert, for all traffic", f"{sum(run[1:] == ('', 1) for run in runs)} of {RUNS} runs")
    runs = list(incident(material, lambda _: (Mood(200), Mood(200, longer=1.3)), "output_length", "warn", 16))
    line("  at 200 requests a window: windows until warned", delays(runs, 16))

    def with_topic(seed):
        usual = Mood(held_out=np.random.default_rng(0).permutation(len(material.sizes))[seed])
        return usual, replace(usual, new_topic=0.1)

    runs = list(incident(material, with_topic, "topic", "warn", 16))
    line("A new intent at 10%, another each run: windows until warned", delays(runs, 5), "within 5")

    failing = Mood(5000, rates={"tool_failure": 0.06}, where="tenant=delta")
    runs = list(incident(material, lambda _: (Mood(5000), failing), "tool_failure", "warn", 16))
    line("Tool failure 2% to 6% in a 5% slice: windows until warned", delays(runs, 10), "within 10")
    line("  that slice named first", f"{sum(run[1] == failing.where for run in runs)} of {RUNS} runs", "90%")


def evidently(material):
    os.environ["DO_NOT_TRACK"] = "1"
    import pandas as pd
    from evidently import Report
    from evidently.presets import DataDriftPreset

    rng, slices = (
        np.random.default_rng(0),
        [f"{d}={name}" for d, names in DIMENSIONS.items() for name in names],
    )

    def frames(requests):
        window = Window(rng, material, Mood(requests))
        rates = ("error", "refusal", "citation", "cache_hit", "tool_failure", "personal_data")
        frame = pd.DataFrame(window.sizes | {name: window.values[name].astype(int) for name in rates})
        return [frame[window.slices[name]] for name in slices]

    def drifted(current, reference):
        return Report([DataDriftPreset()]).run(current, reference).dict()["metrics"][0]["value"]["share"]

    warnings.simplefilter("ignore")
    reference = frames(HISTORY * 1000)
    shares = [list(map(drifted, frames(1000), reference)) for _ in range(EVIDENTLY_WINDOWS)]
    for name, least in (("any column drifts", 0.01), ("half of a slice's columns drift", 0.5)):
        alarms = sum(max(window) >= least for window in shares)
        line(f"Evidently's defaults: {name}", f"{alarms} of {EVIDENTLY_WINDOWS} unchanged windows")


def azure(datasets):
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        imported = casemill.cli("run", datasets / "azure_llm_conv_trace.csv")
        assert imported.code == 0, imported.err
        line("The Azure trace in its real order", casemill.api.get("/v1/drift/imports/latest")["summary"])
        for alert in casemill.cli("drift", "--json").rows:
            print("  {window_start} {severity} {state}: {summary}".format(**alert))


def main(data):
    material = material_from(data / "datasets")
    unchanged(material, "steady traffic", None)
    unchanged(material, "daily rhythm", daily)
    incidents(material)
    azure(data / "datasets")
    evidently(material)
    line("CPU time", f"{time.process_time():.0f} s")
