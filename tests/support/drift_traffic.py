"""Simulated traffic for drift, as arrays: summed up here for speed, or stored as rows for ClickHouse to sum."""

import re
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np

from casemill.traffic.drift.hourly.aggregate import Sums, counted
from casemill.traffic.drift.hourly.monitor import Monitor
from casemill.traffic.drift.probe import CellRequests, Worded
from casemill.traffic.drift.signals import ANSWERED, SIGNALS, Cell
from casemill.traffic.drift.word_buckets import BUCKETS, REQUESTS_PER_WINDOW
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from tests.support.rows import chat, conversation_row, request_row

_TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
START = _TODAY - timedelta(days=_TODAY.weekday() + 7)
"""Monday of last week: rows that are written at an older time would expire."""
HOUR = timedelta(hours=1)

# Ten slices, besides the application and three tools.
DIMENSIONS = {
    "model": {"large": 0.6, "small": 0.4},
    "prompt_version": {"v1": 0.7, "v2": 0.3},
    "language": {"en": 0.8, "de": 0.2},
    "tenant": {"acme": 0.5, "birch": 0.3, "cedar": 0.15, "delta": 0.05},
}
TOOLS = ["search", "lookup", "refund"]
FINISH_REASONS = ["stop", "length", "tool_calls"]
RATES = {
    "error": 0.01,
    "safety_block": 0.002,
    "refusal": 0.03,
    "repetition": 0.0,
    "invalid_json": 0.01,
    "citation": 0.4,
    "personal_data": 0.08,
    "cache_hit": 0.5,
    "tool_failure": 0.02,
    "tool_arguments": 0.005,
    "low_rating": 0.3,
    "friction": 0.02,
}


class Material:
    """Questions by topic, and pairs of input and output lengths."""

    def __init__(self, topics, lengths):
        self.texts = [text for texts in topics for text in texts]
        self.sizes = np.array([len(texts) for texts in topics])
        self.offsets = np.cumsum(self.sizes) - self.sizes
        self.lengths = np.array(lengths, float)
        words = [set(re.findall(r"[^\W\d_]{3,}", text.lower())) for text in self.texts]
        buckets = [sorted({zlib.crc32(word.encode()) % BUCKETS for word in each}) for each in words]
        self.buckets = np.full((len(buckets), max(map(len, buckets))), -1)
        for row, each in zip(self.buckets, buckets, strict=True):
            row[: len(each)] = each


def made_up_material():
    """The last topic is about parcels held at customs."""
    things = ["card", "invoice", "password", "refund", "transfer", "voucher", "balance", "customs parcel"]
    forms = [
        "Where is my {}?",
        "I have a question about the {}",
        "Please help with my {}",
        "{} problem again",
    ]
    lengths = np.random.default_rng(0).lognormal((6, 5), 0.7, (2000, 2)).round()
    return Material([[form.format(thing) for form in forms] for thing in things], lengths)


@dataclass
class Mood:
    """How a window differs from the usual. `where` confines `longer` and `rates` to a slice."""

    requests: int = 1000
    longer: float = 1.0
    rates: dict = field(default_factory=dict)
    where: str = ""
    shares: dict = field(default_factory=dict)
    new_topic: float = 0.0
    held_out: int = -1
    """The topic that occurs only as the new one."""
    second_topic: float = 0.0
    """The share of the first topic, which `Material` otherwise gives as often as any."""
    topic_rates: dict = field(default_factory=dict)
    """In the sessions about the new topic."""
    prices: dict = field(default_factory=lambda: {"large": 2e-6, "small": 2e-7})
    """Dollars for an input token of each model that has a price. An output token costs four times that."""


def daily(hour, requests=1000):
    """Volume swings fourfold, nights are more German, and answers are longer by day."""
    wave = np.sin(2 * np.pi * hour / 24)
    german = 0.2 - 0.1 * wave
    shares = {"language": {"en": 1 - german, "de": german}}
    return Mood(round(requests * (1 + 0.6 * wave)), longer=1 + 0.12 * wave, shares=shares)


class Window:
    """Sessions of about five requests, which share their slices, their topic, their luck and their style."""

    def __init__(self, rng, material, mood):
        self.material = material
        sizes = rng.geometric(0.2, rng.poisson(mood.requests / 5))
        self.session = session = np.repeat(np.arange(len(sizes)), sizes)
        sessions, count = len(sizes), len(session)
        self.slices = {"": np.ones(count, bool), "app=shop": np.ones(count, bool)}
        for dimension, shares in (DIMENSIONS | mood.shares).items():
            picked = rng.choice(len(shares), sessions, p=list(shares.values()))[session]
            self.slices |= {f"{dimension}={name}": picked == index for index, name in enumerate(shares)}
        self.tool = rng.choice(3, count, p=(0.6, 0.35, 0.05))
        self.slices |= {f"tool={name}": self.tool == index for index, name in enumerate(TOOLS)}
        affected = np.all([self.slices[name] for name in mood.where.split(" and ")], axis=0)

        usual = np.delete(np.arange(len(material.sizes)), mood.held_out)
        topic = np.where(rng.random(sessions) < mood.new_topic, mood.held_out, rng.choice(usual, sessions))[
            session
        ]
        if mood.second_topic:
            topic = np.where(rng.random(sessions)[session] < mood.second_topic, 0, topic)
        self.text = material.offsets[topic] + rng.integers(material.sizes[topic])
        self.finish = rng.choice(3, count, p=(0.85, 0.03, 0.12))

        luck = rng.gamma(1, 1, sessions)[session]
        self.values = {}
        for name, rate in RATES.items():
            rate = np.where(affected, mood.rates.get(name, rate), rate)
            rate = np.where(
                topic == mood.held_out % len(material.sizes), mood.topic_rates.get(name, rate), rate
            )
            self.values[name] = (rng.random(count) < rate * np.where(rate < 0.1, luck, 1)).astype(float)
        self.values["low_rating"][rng.random(count) > 0.05] = np.nan

        lengths = material.lengths[rng.integers(len(material.lengths), size=count)]
        lengths *= rng.lognormal(0, 0.3, (sessions, 2))[session]
        lengths[:, 1] *= np.where(affected, mood.longer, 1) * np.where(self.slices["tenant=cedar"], 2, 1)
        inputs, outputs = lengths.round().T
        price = sum(each * self.slices.get(f"model={name}", 0) for name, each in mood.prices.items())
        cost = price * (inputs + 4 * outputs) * SIGNALS["cost"].scale
        first_token = rng.lognormal(5.5, 0.4, count)
        self.sizes = {
            "input_length": inputs,
            "output_length": np.where(self.values["error"] > 0, np.nan, outputs),
            "first_token": first_token,
            "latency": first_token + 20 * outputs,
            "cost": np.where((self.values["error"] > 0) | (cost == 0), np.nan, cost),
        }

    def columns(self):
        """Each request's value, by signal and category."""
        german = self.slices["language=de"]
        mixes = {"language": (["en", "de"], german), "tool_mix": (TOOLS, self.tool)}
        mixes["finish_reason"] = FINISH_REASONS, self.finish
        columns = {(name, ""): np.log1p(values) for name, values in self.sizes.items()}
        columns |= {(name, ""): values for name, values in self.values.items()}
        for name, (categories, picked) in mixes.items():
            columns[name, ""] = np.zeros(len(picked))
            columns |= {(name, each): picked == index for index, each in enumerate(categories)}
        return columns

    def profile(self):
        """What `aggregate.profiles` gives for `rows`."""
        if not len(self.session):
            return {}
        columns = self.columns()
        values, profile = np.array(list(columns.values()), float).T, {}
        for slice_, inside in self.slices.items():
            if inside.any():
                firsts = np.flatnonzero(np.diff(self.session[inside], prepend=-1))
                sizes = np.diff(firsts, append=inside.sum())
                profile[Cell("volume", "", slice_)] = counted(sizes.sum(), (sizes**2).sum())
                trials = np.add.reduceat(~np.isnan(values[inside]), firsts, dtype=float)
                sums = _sums(trials, np.add.reduceat(np.nan_to_num(values[inside]), firsts))
                mirrored = {"language": "language", "tool": "tool_mix"}.get(slice_.partition("=")[0])
                for (name, category), each in zip(columns, sums, strict=True):
                    if each.trials and name != mirrored and (each.total or not category):
                        profile[Cell(name, category, slice_)] = each
                if cost := profile.get(Cell("cost", "", slice_)):
                    answered = inside.sum() - self.values["error"][inside].sum()
                    profile[Cell("cost", ANSWERED, slice_)] = cost._replace(total=answered, spread=0)
        return profile | self._topics()

    def _topics(self):
        read = np.random.default_rng(0).permutation(len(self.text))[:REQUESTS_PER_WINDOW]
        read = read[self.material.buckets[self.text[read], 0] >= 0]
        buckets, session = self.material.buckets[self.text[read]], self.session[read]
        trials = np.bincount(session).astype(float)
        pairs, hits = np.unique((session[:, None] * BUCKETS + buckets)[buckets >= 0], return_counts=True)
        total, squares, products = (
            np.bincount(pairs % BUCKETS, each) for each in (hits, hits**2, hits * trials[pairs // BUCKETS])
        )
        count, squared = trials.sum(), (trials**2).sum()
        spread = squares - 2 * total / count * products + (total / count) ** 2 * squared
        cells = {
            Cell("topic", str(b)): Sums(count, total[b], spread[b], squared) for b in np.flatnonzero(total)
        }
        return {Cell("topic"): Sums(count, 0, 0, squared)} | cells

    def rows(self, start, origin="import", width=HOUR, text=True):
        minute = (start - START) // timedelta(minutes=1)  # ids decide what is sampled, so they hold no date
        for index, session in enumerate(self.session):
            hit = {name: values[index] > 0 for name, values in self.values.items()}
            size = {name: np.nan_to_num(values[index]) for name, values in self.sizes.items()}
            tool = (TOOLS[self.tool[index]],)
            request = request_row(
                f"{origin}-{minute}-{index}",
                **dict(name.split("=") for name, inside in self.slices.items() if name and inside[index]),
                origin=origin,
                started_at=start + width * (index + 0.5) / len(self.session),
                session_id=f"{minute}-{session}",
                input_tokens=size["input_length"],
                output_tokens=size["output_length"],
                cached_tokens=int(hit["cache_hit"]),
                latency_ms=size["latency"],
                first_token_ms=size["first_token"],
                cost_usd=size["cost"] / SIGNALS["cost"].scale or None,
                error="Timeout" if hit["error"] else None,
                finish_reason=FINISH_REASONS[self.finish[index]],
                refused=hit["refusal"],
                repetitive=hit["repetition"],
                json_valid=not hit["invalid_json"],
                cited=hit["citation"],
                safety_blocked=hit["safety_block"],
                tools=tool,
                failed_tools=tool * int(hit["tool_failure"]),
                malformed_tools=tool * int(hit["tool_arguments"]),
                findings={"EMAIL": 1} if hit["personal_data"] else {},
            )
            yield request
            if text:
                yield conversation_row(request, chat(self.material.texts[self.text[index]]))
            if not np.isnan(self.values["low_rating"][index]):
                yield _feedback(request, "rating", not hit["low_rating"])
            if hit["friction"]:
                yield _feedback(request, "retry", 1)


def _sums(trials, totals):
    count, total = trials.sum(axis=0), totals.sum(axis=0)
    spread = ((totals - trials * total / np.maximum(count, 1)) ** 2).sum(axis=0)
    return map(Sums._make, np.array([count, total, spread, (trials**2).sum(axis=0)]).T.tolist())


def _feedback(request, type_, value):
    return FeedbackRow(
        feedback_id=type_,
        target=request.request_id,
        type=type_,
        value=value,
        origin=request.origin,
        given_at=request.started_at,
        arrived_at=request.arrived_at,
    )


class Simulation:
    """The product's own judging, on hourly windows."""

    def __init__(self, material, seed=0, pinned=None):
        self.material, self.rng = material, np.random.default_rng(seed)
        self.monitor = Monitor("simulated", HOUR, [], pinned)
        self.hour, self.changes, self.evidence, self.windows = 0, [], {}, {}

    def run(self, windows, mood=None):
        """`mood` is a Mood or a function of the hour. Returns the changes, as (hour, state, alert id)."""
        known = len(self.changes)
        for hour in range(self.hour, self.hour + windows):
            window = Window(self.rng, self.material, mood(hour) if callable(mood) else mood or Mood())
            profile = self.monitor.history.with_silent_slices(window.profile(), 20)
            self.windows[hour] = window
            self.windows.pop(hour - 20, None)
            self.last = self.monitor.judge(hour, START + hour * HOUR, profile, self)
            self.changes += [(hour, change.state, change.alert_id) for change in self.last.changes]
            self.evidence |= {name: evidence for name, (_, evidence) in self.last.evidence.items()}
        self.hour += windows
        return self.changes[known:]

    def _during(self, span):
        return [
            (hour, each)
            for hour, each in self.windows.items()
            if span[0] - HOUR < START + hour * HOUR < span[1]
        ]

    def requests(self, cell, span, overlaps=()):
        """What `StoredProbe` gives for the windows' rows, and so is `worded`."""
        parts = []
        for hour, window in self._during(span):
            count, value = len(window.session), window.columns()[cell.signal, cell.category]
            second = (START + hour * HOUR - span[0]).total_seconds() + (
                np.arange(count) + 0.5
            ) * 3600 // count
            inside = window.slices.get(cell.slice, False) & ~np.isnan(value) & (second >= 0)
            parts.append(np.array([second, hour * 1e6 + window.session, np.ones(count), value])[:, inside])
        return CellRequests(*np.hstack(parts))

    def worded(self, buckets, span):
        sessions, wrote = [], []
        for hour, window in self._during(span):
            firsts = np.flatnonzero(np.diff(window.session, prepend=-1))
            has = (self.material.buckets[window.text, :, None] == np.array(buckets, int)).any(axis=1)
            sessions.append(hour * 1e6 + window.session[firsts])
            wrote.append(np.logical_or.reduceat(has, firsts))
        return Worded(np.hstack(sessions), np.vstack(wrote))
