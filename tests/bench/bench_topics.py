"""Topics beside published intents and domains, through an import; and what they cost."""

import csv
import json
import random
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.stats import entropy
from scipy.stats.contingency import crosstab

from casemill.lib.text.embedding_files import ENGLISH
from casemill.lib.text.embeddings import embedder
from casemill.platform.settings.settings import Settings
from casemill.traffic.topics.public import topic_giver
from casemill_contracts.chat import Conversation, Message
from tests.support.harness import running

NEW_INTENTS = 5
RUNS = 5
"""Each installation has a key of its own, and so embeds another sample."""


def nmi(one, other):
    """Normalised by the mean of the two entropies."""
    table = crosstab(one, other).count
    apart = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return 2 * (apart - entropy(table.ravel())) / apart


@contextmanager
def installation():
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Settings(data_dir=Path(folder, "data"))) as casemill,
    ):
        yield casemill


def imported(casemill, conversations):
    """Each one's topic, by its id."""
    file = casemill.settings.data_dir.parent / "traffic.jsonl"
    rows = ({"request_id": key, "messages": messages} for key, messages in conversations.items())
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert casemill.cli("run", file).code == 0
    return {row["request_id"]: row["topic_id"] for row in casemill.cli("requests", "list", "--json").rows}


def exchanges(rows):
    answer = {"role": "assistant", "content": "Let me look."}
    return {row["id"]: [{"role": "user", "content": row["text"]}, answer] for row in rows}


def report(name, topics, truth):
    given = [topics[key] for key in truth]
    print(
        f"{name}: NMI {nmi(given, list(truth.values())):.3f} with {len(set(truth.values()))} classes, "
        f"{len(set(given) - {''})} topics, {given.count('') / len(given):.1%} without one"
    )


def banking(rows):
    with installation() as casemill:
        report("Banking77", imported(casemill, exchanges(rows)), {row["id"]: row["intent"] for row in rows})
        chats = [Conversation(messages=[Message(role="user", content=row["text"])]) for row in rows]
        topic_of, began = topic_giver(casemill.context), time.thread_time()
        for chat in chats:
            topic_of(chat)
        by_words, began = (time.thread_time() - began) / len(chats), time.thread_time()
        embedder(ENGLISH, casemill.settings.models_dir).embed([row["text"] for row in rows[:500]])
        embedded = (time.thread_time() - began) / 500
        print(
            f"  CPU for a request: {by_words * 1e3:.3f} ms; embedding it would take {embedded * 1e3:.1f} ms"
        )


def two_days(rows):
    """The second day brings some intents that the first lacked."""
    later = set(random.Random(0).sample(sorted({row["intent"] for row in rows}), NEW_INTENTS))
    first = [row for row in rows[: len(rows) // 2] if row["intent"] not in later]
    second = [row for row in rows if row not in first]
    with installation() as casemill:
        before = imported(casemill, exchanges(first))
        after = imported(casemill, exchanges(second))
        topic_of = topic_giver(casemill.context)
        same = [
            topic_of(Conversation(messages=[Message(role="user", content=row["text"])])) == before[row["id"]]
            for row in first
        ]
        marked = [row["topic_id"] for row in casemill.cli("topics", "--json").rows if row["is_new"]]
    mostly = [
        Counter(row["intent"] for row in second if after[row["id"]] == each).most_common(1)[0][0]
        for each in marked
    ]
    print(f"The next day, the same question gets the same topic: {np.mean(same):.0%}")
    print(
        f"  {len(later & set(mostly))} of {NEW_INTENTS} new intents have a topic that is marked as new; "
        f"{sum(each not in later for each in mostly)} of {len(marked)} marks are on an old intent"
    )


def crosswoz(dialogues):
    domains = {row["id"]: " ".join(sorted(row["domains"])) for row in dialogues}
    with installation() as casemill:
        topics = imported(casemill, {row["id"]: row["messages"] for row in dialogues})
    report("CrossWOZ, by each dialogue's set of domains", topics, domains)
    report("  those with one domain", topics, {key: each for key, each in domains.items() if " " not in each})


def main(data):
    with (data / "datasets/banking77_queries.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    dialogues = (data / "datasets/crosswoz_dialogues.jsonl").read_text("utf-8").splitlines()
    for measure, given in (banking, rows), (two_days, rows), (crosswoz, list(map(json.loads, dialogues))):
        for _ in range(RUNS):
            measure(given)
