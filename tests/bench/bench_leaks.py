"""What confirmed words cost the fast pass, and how quickly stored text is searched for them."""

import time
from pathlib import Path

from casemill.lib.key import Key
from casemill.privacy.learned import Learned, hashed
from tests.bench.bench_privacy import read, seconds, unique_texts
from tests.support.privacy import redactor

KEY = Key.parse("k" * 32)


def rules(count):
    """Half of them begin with a common Chinese family name, which is looked at wherever it stands."""
    phrases = (
        ["王李张刘陈"[n % 5], chr(0x7000 + n), "燚"] if n % 2 else [f"zq{n}vorn", "quilt"] for n in range(count)
    )
    return Learned(KEY, ((hashed(KEY, words), "PERSON") for words in phrases))


def main(data: Path):
    for name in "tau_airline_conversations", "crosswoz_dialogues":
        messages = (m for row in read(data / f"datasets/{name}.jsonl") for m in row["messages"])
        texts = unique_texts([m["content"] for m in messages if m.get("content") and m["role"] != "system"], 2000)
        redactors = {count: redactor() for count in (0, 10, 1000)}
        for count, each in redactors.items():
            each.learn(rules(count))
            seconds(each.text, texts[:200])
        spent = dict.fromkeys(redactors, 0.0)
        for turn in range(20):  # taking turns, so that all meet the same load on the machine
            for count, each in redactors.items():
                spent[count] += seconds(each.text, texts[200 + turn :: 20])
        words, started = rules(1), time.process_time()
        for text in texts:
            words.found_in(text)
        searched = sum(len(text.encode()) for text in texts) / 1e6 / (time.process_time() - started)
        more = ", ".join(f"{spent[count] / spent[0] - 1:+.0%} with {count:,} phrases" for count in (10, 1000))
        print(f"{name}: the fast pass's CPU time is {more}; the search reads {searched:.0f} MB per CPU-second")
