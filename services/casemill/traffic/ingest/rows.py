"""Takes the rows of a file into a batch, each by its kind."""

from collections import defaultdict
from collections.abc import Iterable

from casemill.lib.bodies.columns import kind_of
from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.envelopes.taking import take_exports
from casemill.traffic.ingest.intake import Numbered, take_feedback, take_requests
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.otlp.export import kept_attributes, take_export
from casemill.traffic.ingest.otlp.from_json import json_records


def take_rows(batch: Batch, context: Context, records: Iterable[Numbered], defaults: Defaults) -> None:
    kinds: defaultdict[str, list[Numbered]] = defaultdict(list)
    for record in records:
        kinds[kind_of(record.fields)].append(record)
    take_requests(batch, context, kinds["request"], defaults)
    take_feedback(batch, kinds["feedback"], defaults)
    take_exports(batch, context, kinds["export"], defaults)
    for position, export in kinds["otlp"]:
        take_export(
            batch,
            json_records(export),
            kept_attributes(context.settings),
            position=position,
            app=defaults.app,
        )
