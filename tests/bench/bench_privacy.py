"""Redaction's accuracy and speed, beside stock Presidio with `en_core_web_lg`."""

import json
import random
import time
from pathlib import Path

import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine

from casemill.platform.settings.settings import Settings
from casemill.privacy.model_files import Model, model_folder
from tests.support.hostile import UNITS, hostile_text
from tests.support.privacy import faults, marked_cases, redactor

STOCK_MODEL = Model(
    "en_core_web_lg", "3.8.0", "7f327ddbca8c1a72d9e2540dfdb11c1a6a0d2303b56d0f0f9420a8c8565850c5"
)
STRUCTURED = ["CREDIT_CARD", "EMAIL_ADDRESS", "IBAN_CODE", "IP_ADDRESS", "US_SSN"]


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def stock_presidio():
    # Its e-mail check would otherwise fetch the list of public suffixes.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    folder = model_folder(Settings().models_dir, STOCK_MODEL)
    engine = AnalyzerEngine(nlp_engine=SpacyNlpEngine([{"lang_code": "en", "model_name": str(folder)}]))
    return lambda text: engine.analyze(text, "en")


def scores(rows, found, types):
    """Recall and precision, in percent. A span counts if it overlaps one of the same type."""
    hit = wanted = right = given = 0
    for row, spans in zip(rows, found, strict=True):
        gold = [(s["start"], s["end"], s["type"]) for s in row["spans"] if s["type"] in types]
        typed = [(s.start, s.end, getattr(s, "type", None) or s.entity_type) for s in spans]
        # Stock Presidio has no type for addresses, so its places count.
        ours = [(a, b, t.replace("LOCATION", "STREET_ADDRESS")) for a, b, t in typed]
        ours = [span for span in ours if span[2] in types]
        hit, wanted = hit + sum(overlaps(span, ours) for span in gold), wanted + len(gold)
        right, given = right + sum(overlaps(span, gold) for span in ours), given + len(ours)
    return f"{100 * hit / wanted:.0f}/{100 * right / max(given, 1):.0f}"


def overlaps(span, others):
    return any(start < span[1] and span[0] < end and type_ == span[2] for start, end, type_ in others)


def gone_and_kept(cases, find):
    results = [faults(case, find(case["text"])) for case in cases]
    left, lost = (sum(len(result[i]) for result in results) for i in (0, 1))
    vanish, stay = (sum(len(case[name]) for case in cases) for name in ("must_vanish", "must_stay"))
    return f"{100 - 100 * left / vanish:.0f}/{100 - 100 * lost / stay:.0f}"


def accuracy(data, finders):
    def show(measure, target, figures):
        print(f"{measure:36}{target:>22}" + "".join(f"{figure:>10}" for figure in figures), flush=True)

    show("Recall/precision, in percent", "target", finders)
    measures = {
        "synth": [
            *((name, [name], "98") for name in STRUCTURED),
            ("phones", ["PHONE_NUMBER"], "80"),
            ("names", ["PERSON"], "fast 70; deep 90/65"),
            ("street addresses", ["STREET_ADDRESS"], "40"),
        ],
        "wnut17": [("names", ["PERSON"], "")],
        "weibo": [("names", ["PERSON"], "45/50")],
    }
    for name, lines in measures.items():
        rows = read(data / f"pii/{name}-dev.jsonl")
        found = [[find(row["text"]) for row in rows] for find in finders.values()]
        for measure, types, target in lines:
            show(f"{name}: {measure}", target, [scores(rows, each, types) for each in found])
    for name, cases in (
        ("hard cases", read(data / "pii/hard-cases.jsonl")),
        ("held-out cases", marked_cases("held_out")),
    ):
        show(f"{name}: gone/kept", "80/90", [gone_and_kept(cases, find) for find in finders.values()])


def unique_texts(pool, count):
    choose, texts = random.Random(1).choice, []
    for number in range(count):
        text = f"{number}."
        while len(text.encode()) < 2000:
            text += " " + choose(pool)
        texts.append(text.encode()[:2000].decode(errors="ignore"))
    return texts


def seconds(work, texts):
    started = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - started


def speed(data, stock):
    print("\nKB per CPU-second on unique 2 KB texts, finding and replacing (target: 150 times stock)")
    tau = (m for row in read(data / "datasets/tau_airline_conversations.jsonl") for m in row["messages"])
    pools = {"tau": [m["content"] for m in tau if m.get("content") and m["role"] != "system"]} | {
        name: [row["text"] for row in read(data / f"pii/{name}-dev.jsonl")]
        for name in ("synth", "wnut17", "weibo")
    }
    for name, pool in pools.items():
        texts = unique_texts(pool, 1000)
        # Taking turns, so that both meet the same load on the machine.
        turns = [(seconds(redactor().text, texts[i::5]), seconds(stock, texts[i:20:5])) for i in range(5)]
        fast, theirs = 2000 / sum(turn[0] for turn in turns), 40 / sum(turn[1] for turn in turns)
        deep = 40 / seconds(lambda text: redactor().text(text, deep=True), texts[:20])
        print(
            f"{name:8}fast {fast:6,.0f}   deep {deep:4.0f}   stock {theirs:3.0f}   fast is"
            f" {fast / theirs:.0f} times stock"
        )


def hostile_runs():
    small, large = (
        {unit: seconds(redactor().text, [hostile_text(unit, size)]) for unit in UNITS}
        for size in (50_000, 200_000)
    )
    slowest = max(large, key=large.get)
    print(
        f"\n{len(UNITS)} hostile runs: four times the length takes"
        f" {sum(large.values()) / sum(small.values()):.1f} times as long "
        f"(target: 4); the slowest, {slowest!r}, runs at {200 / large[slowest]:.0f} KB per CPU-second"
    )


def main(data: Path):
    ours, stock = redactor(), stock_presidio()
    accuracy(data, {"fast": ours.find, "deep": lambda text: ours.find(text, deep=True), "stock": stock})
    speed(data, stock)
    hostile_runs()
