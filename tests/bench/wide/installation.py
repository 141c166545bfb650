"""What is timed on: six days of traffic with an incident, its samples, and the files that people bring."""

import csv
import json
import random
from typing import NamedTuple

from casemill.platform.settings.settings import Settings
from casemill.platform.tables import dead_letters
from tests.bench.multiplied import multiply
from tests.support.sampled_traffic import draws, imported


class Size(NamedTuple):
    requests: int
    draws_a_day: int
    labels: int
    cases: int
    documents: int
    imported_rows: int

    def times(self, factor):
        return Size(*(round(each * factor) for each in self))


USUAL = Size(requests=10_000, draws_a_day=35, labels=20, cases=200, documents=200, imported_rows=100)
LAST_CASES = 100
"""Imported into either installation after its others, so their cost should not grow."""


def settings_for(folder, size):
    # Two labels a task would leave the labels of one file waiting for a second.
    labeling = {"double_share": 0, "high_risk": []}
    return Settings(
        data_dir=folder / "data",
        sampling={"budget": size.draws_a_day},
        drift={"window": "4h"},
        labeling=labeling,
    )


def wait_without_limit(casemill):
    """The tests' five minutes are too few for a large installation on a busy machine."""

    def settle():
        while not casemill.context.pipeline.settle(60):
            pass
        assert not dead_letters.waiting(casemill.store)

    casemill.settle, casemill.http.timeout = settle, None


def fill(casemill, data, size):
    multiply(casemill, data, size.requests)
    # Drift passes over a row that began at the moment of its arrival, as one without a date does.
    casemill.store.execute("""
        INSERT INTO requests SELECT * REPLACE (
            if(started_at > now() - INTERVAL 9 HOUR AND cityHash64(trace_key) % 3 = 0, 'Overloaded', error) AS error,
            arrived_at + INTERVAL 1 MICROSECOND AS arrived_at,
            version + 1 AS version
        ) FROM requests
    """)
    imported(casemill)


def write_files(casemill, data, size, folder, engine):
    chance = random.Random(22)
    with (data / "datasets/banking77_queries.csv").open(newline="") as file:
        questions = [row["text"] for row in csv.DictReader(file)]

    def asked():
        return " ".join(chance.sample(questions, 2))

    def write(name, rows):
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    def case(name):
        checks = [{"type": "phrase", "text": "help"}]
        return {"case_id": name, "input": asked(), "reference": "Glad to help.", "required": checks}

    def request(number):
        messages = [{"role": "user", "content": asked()}, {"role": "assistant", "content": asked()}]
        return {"request_id": f"file-{number}", "app": "bank", "user_id": "zed", "messages": messages}

    to_review = case("to-review") | {"required": [{"type": "rubric", "text": "Is polite"}], "reference": None}
    # In words of their own, so that no corpus rejects them first.
    own = {
        "to-reject": "Do you insure racing pigeons?",
        "to-retire": "Which branch has a safe for oil paintings?",
    }
    decided = (case(name) | {"input": text} for name, text in own.items())
    write("cases.jsonl", [*(case(f"case-{number}") for number in range(size.cases)), to_review, *decided])
    write("more-cases.jsonl", (case(f"more-{number}") for number in range(LAST_CASES)))
    write("corpus.jsonl", ({"text": f"{asked()} {asked()}"} for _ in range(size.documents)))
    write("requests.jsonl", map(request, range(size.imported_rows)))
    write("stubs.json", [[{"name": "balance", "result": "12"}]])
    # A case in Chinese would add the loading of a large model.
    english = sorted({draw["sample_id"] for draw in draws(casemill) if draw["app"] != "guide"})
    write(
        "labels.jsonl",
        (
            {"sample_id": each, "annotator": who, "label": "fail", "codes": "tone", "must_say": "help"}
            if number % 3 == 0 and (who == "ann" or number % 2)
            else {"sample_id": each, "annotator": who, "label": "pass"}
            for number, each in enumerate(chance.sample(english, size.labels))
            for who in ("ann", "bob")
        ),
    )
    for name in ("first", "second", "grader"):
        write(f"{name}.json", [{"name": name, "base_url": engine.base_url, "model": name}])
    write("results.jsonl", ({"case_id": f"c{n}", "passed": n % 9 > 0} for n in range(size.cases)))
    write("policy.json", [{"margin": None, "min_pass_rate": 0.1}])


def answer(request):
    """For the candidates and the judge."""
    if request["model"] == "grader":
        return json.dumps({"evidence": "", "reason": "It breaks no rule.", "verdict": "yes"})
    return "Glad to help."
