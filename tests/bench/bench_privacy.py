"""Redaction's accuracy and speed, beside stock Presidio with `en_core_web_lg`."""

import csv
import json
import random
import time
from itertools import compress
from pathlib import Path

from tests.bench.stock_presidio import stock_presidio
from tests.support.hostile import UNITS, hostile_text
from tests.support.privacy import faults, marked_cases, redactor
from tools.tagger import data as tagger_data
from tools.tagger.measuring import measured

STRUCTURED = ["CREDIT_CARD", "EMAIL_ADDRESS", "IBAN_CODE", "IP_ADDRESS", "US_SSN"]


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def held_out(data, name):
    """For each sentence of a set, whether the tagger's training left it out."""
    return [tagger_data.part_of(each) == tagger_data.HELD_OUT for each in tagger_data.read(data, name)]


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
        if f"{name}-dev" in tagger_data.SETS:
            rows = list(compress(rows, held_out(data, f"{name}-dev")))
        found = [[find(row["text"]) for row in rows] for find in finders.values()]
        for measure, types, target in lines:
            show(f"{name}: {measure}", target, [scores(rows, each, types) for each in found])
    for name, cases in (
        ("hard cases", read(data / "pii/hard-cases.jsonl")),
        ("held-out cases", marked_cases("held_out")),
    ):
        show(f"{name}: gone/kept", "80/90", [gone_and_kept(cases, find) for find in finders.values()])


def whole_names(data, finders):
    sets = {
        name: list(compress(tagger_data.read(data, name), held_out(data, name)))
        for name in ("nlupp-dev", "bookings-train", "wnut17-dev")
    }
    sets["questions"] = [case["text"] for case in marked_cases("questions")]
    with (data / "datasets/banking77_queries.csv").open(encoding="utf-8") as file:
        sets["banking77"] = [row["text"] for row in csv.DictReader(file)][1::2]
    print("\nWhole names, in text that was kept out of training")
    for name, sentences in sets.items():
        for label, find in finders.items():
            print(f"{name:16}{label:6}{measured(sentences, find)}")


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
    print("\nKB per CPU-second on unique 2 KB texts, finding and replacing (target: 100 times stock)")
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
    passes = {"fast": ours.find, "deep": lambda text: ours.find(text, deep=True)}
    accuracy(data, passes | {"stock": stock})
    whole_names(data, passes)
    speed(data, stock)
    hostile_runs()
