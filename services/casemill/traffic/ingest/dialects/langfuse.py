"""The Langfuse SDK's observations."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from casemill.lib.bodies.requests import asked
from casemill.lib.bodies.responses import answered
from casemill.lib.bodies.shapes import as_amount, as_dict, as_text, unwrapped
from casemill.lib.bodies.usage import usage_of
from casemill.lib.files.values import moment
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Conversation


def speaks(record: Record) -> bool:
    return "langfuse.observation.type" in record.attributes


def read_span(record: Record) -> SpanContent:
    observation = reading.under(record.attributes, "langfuse.observation.")
    given, returned = reading.arguments_of(observation.get("input")), observation.get("output")
    match as_text(observation["type"]).lower():
        case "generation":
            parameters = as_dict(observation.get("model.parameters"))
            return reading.call_of_bodies(
                given,
                returned,
                parameters={name: value for name, value in parameters.items() if value != "Infinity"},
                facts=_facts(record),
            )
        case "tool":
            call_id = as_text(observation.get("metadata.tool_call_id")).strip('"')
            return reading.tool_call(record.name, call_id, given, returned)
        case "retriever":
            return reading.retrieval(given, returned, record.attributes.get("index_version"))
        case "agent":
            return reading.agent(reading.name_of(record.name), returned)
        case "trace":
            given, returned = (unwrapped(as_dict(each) or each) for each in (given, returned))
            prompt = asked(given, of_a_model=False).messages
            text = Conversation(messages=(*prompt, *answered(returned).messages), history_length=len(prompt))
            return SpanContent("trace", text, _facts(record))
    return reading.wrapper(returned)


def _facts(record: Record) -> dict[str, Any]:
    usage, costs = (
        as_dict(record.attributes.get(f"langfuse.observation.{name}_details")) for name in ("usage", "cost")
    )
    cost = (
        as_amount(costs["total"]) if "total" in costs else sum(filter(None, map(as_amount, costs.values())))
    )
    return usage_of(usage) | {"cost_usd": cost or None, "first_token_ms": _first_token_ms(record)}


def _first_token_ms(record: Record) -> float | None:
    began = as_text(record.attributes.get("langfuse.observation.completion_start_time")).strip('"')
    with suppress(ValueError):
        if began and (start := record.started_at):
            return as_amount((moment(began) - start) / timedelta(milliseconds=1))
    return None
