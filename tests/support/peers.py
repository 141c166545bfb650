"""Other tools' exports for tests, and the way from their rows to requests without a database or redaction."""

import csv
import gzip
import json
from collections import defaultdict
from pathlib import Path

from pydantic_core import to_json

from casemill.lib.bodies.columns import Columns, parse_map
from casemill.lib.files.rows import read_rows
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.envelopes.taking import read_export_row
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.otlp.export import take_export
from tests.support.otlp import KEY, NOON, assembled, fragments_in

EXPORTS = Path(__file__).parent / "exports"


def exported(name):
    return [
        json.loads(line) for line in gzip.decompress((EXPORTS / f"{name}.jsonl.gz").read_bytes()).splitlines()
    ]


def through_csv(path, rows, spell=str):
    """As a data frame writes them, with Python's spelling of lists and objects."""
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({column: None for row in rows for column in row}))
        writer.writeheader()
        writer.writerows(
            {name: "" if cell is None else spell(cell) for name, cell in row.items()} for row in rows
        )
    return [row.fields for row in read_rows(path)]


def opened(rows, *pairs):
    """The spans and the feedback records of rows, as they reach the server."""
    columns, spans, feedback = Columns(parse_map(pairs)), [], []
    for row in rows:
        more_spans, more_feedback = read_export_row(json.loads(to_json(columns.record(row))), KEY, Defaults())
        spans += more_spans
        feedback += more_feedback
    return spans, feedback


def requests_of(rows, *pairs):
    """Each request's facts and conversation, in order of time."""
    batch, traces = Batch(KEY, "import", NOON), defaultdict(list)
    take_export(batch, opened(rows, *pairs)[0], ())
    assert not batch.rejected
    for fragment in fragments_in(batch):
        traces[fragment.trace_id].append(fragment)
    wholes = sorted(filter(None, map(assembled, traces.values())), key=lambda whole: whole.request.started_at)
    return [(whole.request, whole.text.conversation) for whole in wholes]
