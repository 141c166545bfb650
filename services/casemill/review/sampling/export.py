"""Samples as JSON Lines, in OpenAI's chat form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from casemill.platform.stage import Context
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.assembly.public import given_feedback
from casemill.traffic.redaction.public import READABLE, SampleRow
from casemill_contracts.api.sampling import ExportedSample

_SAMPLES_IN_MEMORY = 100


def exported(context: Context, sample_ids: Sequence[str]) -> Iterator[ExportedSample]:
    store = context.store
    for start in range(0, len(sample_ids), _SAMPLES_IN_MEMORY):
        keys = list(sample_ids[start : start + _SAMPLES_IN_MEMORY])
        draws = defaultdict(list)
        for draw in sorted(store.among(DrawRow, "sample_id", keys), key=lambda draw: draw.draw_id):
            draws[draw.sample_id].append(draw)
        condition = f"sample_id IN {{keys:Array(String)}} AND {READABLE} ORDER BY sample_id"
        samples = store.where(SampleRow, condition, keys=keys)
        feedback = given_feedback(context, samples, comments=True)
        for sample in samples:
            yield ExportedSample(
                **dict(sample),
                **dict(sample.conversation),
                draws=draws[sample.sample_id],
                feedback=feedback[sample.trace_key],
            )
