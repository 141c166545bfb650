"""How often a comparison's intervals hold the truth, and what "what is different" finds by chance and by design."""

import tempfile
from pathlib import Path

import numpy as np

from casemill.lib.stats.clustered import Moments
from casemill.lib.stats.quantiles import Distribution
from casemill.platform.settings.settings import Settings
from tests.support.compared_traffic import sessions
from tests.support.harness import running

RUNS, SELECTIONS = 2000, 100


def simulated(rng, count):
    """Sessions of about five requests, which share their pace, their size and their luck."""
    session = np.repeat(np.arange(count), rng.geometric(0.2, count))
    latency, tokens = (
        rng.lognormal(0, 0.5, count)[session] * rng.lognormal(6, 0.5, len(session)) for _ in range(2)
    )
    return session, latency, tokens, rng.random(len(session)) < 0.03 * rng.gamma(1, 1, count)[session]


def estimates(session, latency, tokens, failed):
    def moments(values):
        x, y = np.bincount(session), np.bincount(session, values)
        return Moments(len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y)

    seen = Distribution((value, value, 1) for value in latency.tolist())
    return {
        "errors": moments(failed),
        "error rate": moments(failed).rate(measured=True),
        "mean tokens": moments(tokens).mean(),
        **{f"p{at * 100:g}": seen.estimate(at, moments(latency > seen.quantile(at))) for at in (0.5, 0.95)},
    }


def coverage():
    rng = np.random.default_rng(0)
    truth = {
        "error rate": 0.03,
        "mean tokens": np.exp(6.25),
        "p50": np.exp(6),
        "p95": np.exp(6 + 1.6449 * 0.5**0.5),
    }
    for count in (30, 200, 1000):
        runs = [estimates(*simulated(rng, count)) for _ in range(RUNS)]
        for name, true in truth.items():
            given = [run[name] for run in runs if run[name]]
            gaps = [a.minus(b) for a, b in zip(given[::2], given[1::2], strict=False)]
            if name == "error rate":
                gaps = [
                    a["errors"].rate_less(b["errors"]) for a, b in zip(runs[::2], runs[1::2], strict=True)
                ]
            if gaps:
                held = np.mean([each.low <= true <= each.high for each in given])
                even = np.mean([gap.low <= 0 <= gap.high for gap in gaps])
                print(
                    f"{count:>5} sessions, {name:<12} covers {held:.1%}; a difference {even:.1%}; given {len(given)}"
                )


def departures(casemill):
    """The selections are marked in `output_chars`, which is not among the dimensions."""
    rng, rows = np.random.default_rng(1), sessions(1500)
    of_session = {name: rng.random() for name in dict.fromkeys(row.session_id for row in rows)}
    causes = {
        "tenant=birch": lambda row: row.tenant == "birch",
        "language=zh": lambda row: row.language == "zh",
        "tool=refund": lambda row: "refund" in row.tools,
        "attributes.plan=team": lambda row: row.attributes["plan"] == "team",
        "input_tokens>=700": lambda row: row.input_tokens >= 700,
    }

    def first(condition):
        found = casemill.http.get("/v1/differences", params={"where": condition}).raise_for_status().json()
        return next((each["condition"] for each in found["departures"]), None)

    def store(version, number):
        casemill.store.insert(
            row.model_copy(update={"version": version, "output_chars": int(number(row))}) for row in rows
        )

    for version, (unit, number) in enumerate(
        {"requests": lambda _: rng.random(), "sessions": lambda row: of_session[row.session_id]}.items(), 1
    ):
        store(version, lambda row, number=number: number(row) * SELECTIONS)
        small = sum(bool(first(f"output_chars={n}")) for n in range(SELECTIONS))
        large = sum(bool(first(f"output_chars<{n}")) for n in range(1, SELECTIONS + 1, 2))
        print(
            f"Random {unit} show something: {small} of {SELECTIONS} at 1%, {large} of {SELECTIONS // 2} at 1% to 99%"
        )
    hits = 0
    for version, (cause, holds) in enumerate([*causes.items()] * 4, 3):
        store(version, lambda row, holds=holds: rng.random() < (0.08 if holds(row) else 0.02))
        hits += first("output_chars=1") == cause
    print(f"A cause that makes selection 4 times as likely (8% against 2%) comes first: {hits} of 20")
    print(f"in {len(rows):,} requests of 1,500 sessions")


def main(data):
    coverage()
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        departures(casemill)
