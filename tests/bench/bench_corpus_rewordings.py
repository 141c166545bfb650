"""Rewordings and translations hidden in the last tenth of a 100 MB corpus. DOCUMENTS sets its size."""

import json
import os
import resource
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from casemill.app import open_application
from casemill.platform.settings.settings import Settings
from casemill.review.curation.contamination import Search
from casemill.review.curation.corpora import CorpusRegistry, redacted
from casemill.review.curation.rewordings import Rewordings
from casemill.review.curation.tables import corpora
from casemill_contracts.api.corpora import Document
from tests.bench.bench_corpus_scale import generated
from tests.bench.pairs import written_pairs

DOCUMENTS = int(os.environ.get("DOCUMENTS", 100_000))
_AT_ONCE = 5000
_CURATION = {"embedded_characters": 400_000}
"""A tenth of the default saves minutes, and what is hidden lies far past either."""


def trials(data):
    """Each trial's pairs of a case and the text that is hidden for it, and the texts that the rest is made of."""
    rows = [json.loads(line) for line in (data / "datasets/contamination_pairs.jsonl").open()]

    def pairs(source, kind):
        return [
            (row["case"], row["corpus_text"])
            for row in rows
            if (row["source"], row["kind"]) == (source, kind)
        ]

    reworded, translated = pairs("gsm8k", "rephrase"), pairs("mmlu_sociology", "translation_zh")
    hidden = {
        "GSM8K rephrased, a document": reworded[:50],
        "GSM8K rephrased, inside a paragraph": reworded[50:100],
        "GSM8K rephrased, inside a paragraph, its phrases everywhere": reworded[100:150],
        "Sociology in Chinese, a document": translated[1::4],
        "Sociology in Chinese, inside a paragraph": translated[3::4],
        "Chinese reworded, a document": [pair[::-1] for pair in written_pairs("rewordings_zh.tsv")[1::2]],
    }
    clean = {"GSM8K, clean": reworded[150:250], "Sociology in Chinese, clean": translated[::2]}
    absent = {text for name, each in (hidden | clean).items() if "everywhere" not in name for _, text in each}
    sources = {row["corpus_text"] for row in rows if row["source"] != "crosswoz"}
    return hidden, clean, sorted(text for text in sources if not any(each in text for each in absent))


def add(context, hidden, sources):
    planted = [(name, text) for name, pairs in hidden.items() for _, text in pairs]
    places = dict(
        zip(np.linspace(0.9 * DOCUMENTS, DOCUMENTS - 1, len(planted), dtype=int), planted, strict=True)
    )
    registry, batch = context.shared(CorpusRegistry), []
    serial = registry.begin("large", "training", "bench").serial
    for line, text in enumerate(generated(sources, DOCUMENTS)):
        if line in places:
            name, own = places[line]
            text = f"{text[:300]}. {own}. {text[300 + len(own) :]}" if "inside" in name else own
        batch.append(redacted(context, Document(line=line, turns=[text])))
        if len(batch) == _AT_ONCE or line == DOCUMENTS - 1:
            registry.add(serial, batch)
            batch = []
    registry.commit(serial)


def check(context, cases):
    """Each case's findings and CPU milliseconds."""
    search = Search(context, corpora.ready_corpora(context.store))
    for case in cases:
        document, started = redacted(context, Document(line=1, turns=[case])), time.process_time()
        yield search.run([document])[0], 1000 * (time.process_time() - started)


def measure(context, hidden, clean):
    started = time.process_time()
    list(check(context, ["这是第一个不是英文的问题。"]))
    print(f"The first case that is not in English: {time.process_time() - started:.0f} CPU-seconds")
    print(f"{'':62}{'cases':>6}{'stopped':>9}{'start only':>12}{'median ms':>11}{'p95':>6}")
    for name, pairs in (hidden | clean).items():
        cases = [case for case, _ in pairs]
        findings, times = zip(*check(context, cases), strict=True)
        with patch.object(Rewordings, "_excerpts", return_value=[]):
            baseline = [each for each, _ in check(context, cases)]
        ours, start = (
            np.mean([each.decision != "admit" for each in found]) for found in (findings, baseline)
        )
        median, high = np.percentile(times, [50, 95])
        print(f"{name:62}{len(cases):>6}{ours:>9.0%}{start:>12.0%}{median:>11.0f}{high:>6.0f}", flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


def main(data: Path):
    hidden, clean, sources = trials(data)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_application(Settings(data_dir=Path(scratch), curation=_CURATION)) as application,
    ):
        add(application.context, hidden, sources)
        print(f"Indexed {DOCUMENTS:,} documents in {time.process_time():.0f} CPU-seconds", flush=True)
        measure(application.context, hidden, clean)
