"""Refuses a record that Kafka would, so that it costs only itself and not its batch."""

from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch

_MOST_GROWTH = 4
"""Escaping can make a record many times the size of its body, but compression takes nearly all of that back."""


def refuse_oversized(batch: Batch, context: Context) -> None:
    if batch.body_bytes * _MOST_GROWTH > context.settings.kafka.max_message_bytes:
        batch.refuse("too_large", context.pipeline.oversized(batch.outcome.events))
