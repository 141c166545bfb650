"""Samples as JSON Lines, in OpenAI's chat form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from casemill.platform.db.store import Store
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.redaction.public import READABLE, SampleRow

_SAMPLES_IN_MEMORY = 100
_DRAW_FIELDS = {"purpose", "source_kind", "source_id", "policy_version", "stratum", "inclusion_probability"}


def exported(store: Store, sample_ids: Sequence[str]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(sample_ids), _SAMPLES_IN_MEMORY):
        keys = list(sample_ids[start : start + _SAMPLES_IN_MEMORY])
        draws = defaultdict(list)
        for draw in store.among(DrawRow, "sample_id", keys):
            draws[draw.sample_id].append(draw.model_dump(include=_DRAW_FIELDS))
        condition = f"sample_id IN {{keys:Array(String)}} AND {READABLE} ORDER BY sample_id"
        for sample in store.where(SampleRow, condition, keys=keys):
            yield {
                **sample.model_dump(exclude={"trace_key", "conversation", "arrived_at", "frozen_at"}),
                "messages": [message.to_openai() for message in sample.conversation.messages],
                **sample.conversation.model_dump(exclude={"messages"}),
                "draws": draws[sample.sample_id],
            }
