"""Samples as JSON Lines, in OpenAI's chat form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from casemill.platform.db.store import Store
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.redaction.public import READABLE, SampleRow
from casemill_contracts.api.sampling import ExportedSample

_SAMPLES_IN_MEMORY = 100


def exported(store: Store, sample_ids: Sequence[str]) -> Iterator[ExportedSample]:
    for start in range(0, len(sample_ids), _SAMPLES_IN_MEMORY):
        keys = list(sample_ids[start : start + _SAMPLES_IN_MEMORY])
        draws = defaultdict(list)
        for draw in sorted(store.among(DrawRow, "sample_id", keys), key=lambda draw: draw.draw_id):
            draws[draw.sample_id].append(draw)
        condition = f"sample_id IN {{keys:Array(String)}} AND {READABLE} ORDER BY sample_id"
        for sample in store.where(SampleRow, condition, keys=keys):
            yield ExportedSample(**dict(sample), **dict(sample.conversation), draws=draws[sample.sample_id])
