"""Indexing a large corpus of 1 KB documents, and checking cases against it. DOCUMENTS sets its size."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from casemill.app import open_application
from casemill.lib.text.embedding_files import ENGLISH
from casemill.platform.settings.curation import CurationSettings
from casemill.platform.settings.settings import Settings
from casemill.review.curation.contamination import Search
from casemill.review.curation.corpora import redacted
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.tables import corpora
from casemill.review.curation.vectors import EmbeddingModels, VectorCache
from casemill_contracts.api.corpora import Document

DOCUMENTS = int(os.environ.get("DOCUMENTS", 1_000_000))
_AT_ONCE = 10_000


def generated(sources, count):
    """Word chains from real text. Their phrases repeat more than a real corpus's, which is harder on an index."""
    vocabulary, text = np.unique(" ".join(sources).split(), return_inverse=True)
    vocabulary = vocabulary.astype(object)
    following = np.roll(text, -1)[np.argsort(text, kind="stable")]
    counts = np.bincount(text)
    starts, random = np.cumsum(counts) - counts, np.random.default_rng(0)
    for done in range(0, count, _AT_ONCE):
        words = [random.choice(text, min(_AT_ONCE, count - done))]
        for _ in range(220):
            words.append(following[starts[words[-1]] + random.integers(counts[words[-1]])])
        yield from (" ".join(row)[:1000] for row in vocabulary[np.array(words).T].tolist())


def main(data: Path):
    rows = [json.loads(line) for line in (data / "datasets/contamination_pairs.jsonl").open()]
    planted = [row for row in rows if (row["source"], row["kind"]) == ("gsm8k", "light_edit")]
    clean = [row["case"] for row in rows if (row["source"], row["kind"]) == ("gsm8k", "rephrase")][:150]
    english = {row["corpus_text"] for row in rows if row["source"] != "crosswoz"}
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = Path(scratch) / "corpus.jsonl", Path(scratch) / "data"
        hidden = {
            DOCUMENTS * number // len(planted): row["corpus_text"] for number, row in enumerate(planted)
        }
        with file.open("w") as out:
            for number, text in enumerate(generated(sorted(english), DOCUMENTS)):
                if inside := hidden.get(number):
                    text = f"{text[:300]} {inside} {text[300 + len(inside) :]}"
                out.write(json.dumps({"text": text}) + "\n")
        command = [sys.executable, "-m", "casemill", "corpus", "add", "large", file, "--use", "training"]
        subprocess.run(command, env=os.environ | {"CASEMILL_DATA_DIR": str(folder)}, check=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        print(f"Indexed {DOCUMENTS:,} documents in {used.ru_utime + used.ru_stime:.0f} CPU-seconds")
        print(f"Peak memory of command and server together: {peak:.2f} GB (target: 2 GB)")
        settings = Settings(data_dir=folder, curation=CurationSettings(embeddings=False))
        with open_application(settings) as application:
            _checks(application.context, "edited copies", [row["case"] for row in planted])
            _checks(application.context, "clean cases", clean)
            _embedding_cost(application.context, clean)


def _checks(context, name, cases):
    cpu, wall, blocked = [], [], 0
    for case in cases:
        document = redacted(context, Document(line=1, turns=[case]))
        started = time.process_time(), time.perf_counter()
        (findings,) = Search(context, corpora.ready_corpora(context.store)).run([document])
        cpu.append(1000 * (time.process_time() - started[0]))
        wall.append(1000 * (time.perf_counter() - started[1]))
        blocked += findings.decision == "block"
    print(
        f"Lexical check of {name}, one at a time: CPU median {np.median(cpu):.0f} ms, "
        f"p95 {np.percentile(cpu, 95):.0f} ms; wall median {np.median(wall):.0f} ms (target: 50 ms); "
        f"{blocked} of {len(cases)} blocked"
    )


def _embedding_cost(context, cases):
    models, texts = EmbeddingModels(context), [NormalizedText(case) for case in cases]
    (version,) = corpora.ready_corpora(context.store)
    vectors = (
        context.shared(VectorCache)
        .of_corpus(corpora.index_parts(context.store)[version.serial, "english"])
        .vectors
    )
    models.embed(ENGLISH, texts[:1])
    started = time.process_time()
    models.embed(ENGLISH, texts)
    seconds = time.process_time() - started
    print(
        f"Embeddings: {1000 * seconds / len(cases):.1f} ms a case, {1e6 * seconds / sum(map(len, cases)):.0f} "
        f"CPU-seconds a megabyte; {version.embedded:,} documents embedded, held in {vectors.nbytes / 1e6:.0f} MB"
    )
