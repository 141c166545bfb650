"""How often contaminated and clean cases are stopped, through `corpus add` and `corpus check`."""

import csv
import json
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from datasketch import MinHash, MinHashLSH

from casemill.lib.text.words import tokens
from casemill.platform.settings.settings import Settings
from tests.bench.pairs import written_pairs
from tests.support.harness import running

TARGETS = {
    "gsm8k light_edit": "98% blocked",
    "gsm8k embedded": "98% blocked",
    "gsm8k embedded_edited": "98% blocked",
    "gsm8k rephrase": "93% stopped",
    "gsm8k hard_negative": "at most 1.5% stopped",
    "gsm8k embedded_negative": "at most 1.5% stopped",
    "banking77 same_intent": "at most 2% blocked, 15% review",
    "banking77 clean, large corpus": "at most 2% blocked, 15% review",
    "sociology, Chinese case": "90% stopped",
    "sociology, English case": "90% stopped",
    "sociology clean, Chinese case": "at most 5% review",
    "crosswoz same_domain": "at most 5% review",
}


def trials(data):
    """Each trial's cases are checked against all of its corpus, not only against their own pair."""
    groups = defaultdict(list)
    for row in map(json.loads, (data / "datasets/contamination_pairs.jsonl").open()):
        groups[f"{row['source'].partition('_')[0]} {row['kind']}"].append(row)
    for name, rows in sorted(groups.items()):
        if rows[0]["contaminated"]:
            yield name, [([row["case"] for row in rows], [row["corpus_text"] for row in rows])]
        else:
            # One pair's case is often another's corpus text, and is then rightly not clean.
            halves = rows[::2], rows[1::2]
            yield (
                name,
                [_clean([r["case"] for r in half], [r["corpus_text"] for r in half]) for half in halves],
            )
    queries = [row["text"] for row in csv.DictReader((data / "datasets/banking77_queries.csv").open())]
    random.Random(0).shuffle(queries)
    yield "banking77 clean, large corpus", [(queries[:500], queries[500:])]
    dialogues = [
        [message["content"] for message in json.loads(line)["messages"] if message["role"] == "user"]
        for line in (data / "datasets/crosswoz_dialogues.jsonl").open()
    ]
    cases, corpus = ([turn for each in part for turn in each] for part in (dialogues[:40], dialogues[40:]))
    yield "crosswoz clean, large corpus", [_clean(cases, corpus)]
    yield from _across_languages(groups["mmlu translation_zh"], corpus)


def _across_languages(rows, chinese_turns):
    """The multilingual thresholds were fitted on the even pairs, so the cases are the odd ones."""
    for subject in ("sociology", "abstract_algebra"):
        pairs = [(row["case"], row["corpus_text"]) for row in rows if row["source"] == f"mmlu_{subject}"]
        chinese, english = zip(*pairs, strict=True)
        for language, cases, corpus in (("Chinese", chinese, english), ("English", english, chinese)):
            yield f"{subject}, {language} case", [(cases[1::2], corpus)]
            yield f"{subject} clean, {language} case", [(cases[1::2], corpus[::2])]
    originals, reworded = zip(*written_pairs("rewordings_zh.tsv"), strict=True)
    yield "Chinese, reworded", [(reworded[1::2], originals)]
    yield "Chinese, reworded, among crosswoz", [(reworded[1::2], [*originals, *chinese_turns])]
    yield "Chinese clean, among crosswoz", [(reworded[1::2], [*originals[::2], *chinese_turns])]
    originals, translated = zip(*written_pairs("translations.tsv"), strict=True)
    yield "other languages, translated", [(translated[1::2], originals), (originals[1::2], translated)]


def _clean(cases, corpus):
    return [case for case in cases if not any(case in text for text in corpus)], corpus


def ours(casemill, folder, cases, corpus):
    for name, texts in (("cases", cases), ("corpus", corpus)):
        (folder / name).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    assert casemill.cli("corpus", "add", "trial", folder / "corpus", "--use", "training").code == 0
    decisions = [row["decision"] for row in casemill.cli("corpus", "check", folder / "cases", "--json").rows]
    assert casemill.cli("corpus", "withdraw", "trial", "--yes").code == 0
    return decisions


def by_13_grams(cases, corpus):
    def grams(text):
        words = tokens(text)
        return {tuple(words[at : at + 13]) for at in range(len(words) - 12)}

    known = set().union(*map(grams, corpus))
    return [not known.isdisjoint(grams(case)) for case in cases]


def by_datasketch(cases, corpus):
    def sketches(texts):
        normal = (" ".join(tokens(text)) for text in texts)
        return MinHash.bulk([text[at : at + 5].encode() for at in range(len(text))] for text in normal)

    index, stored = MinHashLSH(threshold=0.6), sketches(corpus)
    for number, sketch in enumerate(stored):
        index.insert(number, sketch)
    return [any(stored[n].jaccard(sketch) >= 0.6 for n in index.query(sketch)) for sketch in sketches(cases)]


def main(data: Path):
    started = time.process_time()
    print(f"{'':38}{'cases':>6}{'blocked':>9}{'review':>8}{'13-gram':>9}{'datasketch':>12}  target")
    with (
        tempfile.TemporaryDirectory() as scratch,
        running(Settings(data_dir=Path(scratch) / "data")) as casemill,
    ):
        for name, parts in trials(data):
            decisions = [each for part in parts for each in ours(casemill, Path(scratch), *part)]
            grams, sketched = (
                sum(sum(method(*part)) for part in parts) for method in (by_13_grams, by_datasketch)
            )
            n = len(decisions)
            print(
                f"{name:38}{n:>6}{decisions.count('block') / n:>9.1%}{decisions.count('review') / n:>8.1%}"
                f"{grams / n:>9.1%}{sketched / n:>12.1%}  {TARGETS.get(name, '')}",
                flush=True,
            )
    print(f"{time.process_time() - started:.0f} CPU-seconds in all")
