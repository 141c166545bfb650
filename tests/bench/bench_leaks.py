"""What confirmed words cost the fast pass, and how quickly stored text is searched for them."""

import time
from pathlib import Path

from casemill.lib.key import Key
from casemill.lib.text.decoding import Decoded
from casemill.privacy.learned import Learned, hashed
from tests.bench.bench_privacy import read, seconds, unique_texts
from tests.support.privacy import redactor

KEY = Key.parse("k" * 32)


def rules(count):
    """Half of them begin with a common Chinese family name, which is looked at wherever it stands."""
    phrases = (
        ["王李张刘陈"[n % 5], chr(0x7000 + n), "燚"] if n % 2 else [f"zq{n}vorn", "quilt"]
        for n in range(count)
    )
    return Learned(KEY, ((hashed(KEY, words), "PERSON") for words in phrases))


def main(data: Path):
    for name in "tau_airline_conversations", "crosswoz_dialogues":
        messages = (m for row in read(data / f"datasets/{name}.jsonl") for m in row["messages"])
        texts = unique_texts(
            [m["content"] for m in messages if m.get("content") and m["role"] != "system"], 2000
        )
        plain, known = redactor(), {count: rules(count) for count in (10, 1000)}
        spent = dict.fromkeys((0, *known), 0.0)
        visible = [Decoded(text).text for text in texts]
        seconds(plain.text, texts[:200])
        for turn in range(200, 2000, 100):  # taking turns, so that all meet the same load on the machine
            spent[0] += seconds(plain.text, texts[turn : turn + 100])
            for count, each in known.items():
                spent[count] += seconds(each.spans, visible[turn : turn + 100])
        words, started = rules(1), time.process_time()
        for text in texts:
            words.found_in(text)
        searched = sum(len(text.encode()) for text in texts) / 1e6 / (time.process_time() - started)
        more = ", ".join(f"{spent[count] / spent[0]:+.0%} with {count:,} phrases" for count in (10, 1000))
        print(
            f"{name}: the fast pass's CPU time is {more}; the search reads {searched:.0f} MB per CPU-second"
        )
