"""OpenLLMetry's (Traceloop's) decorators. Its model calls follow the GenAI conventions."""

from casemill.lib.bodies.shapes import first, unquoted
from casemill.traffic.ingest.dialects import genai, reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record

_MARKS = ("traceloop.", "llm.request.type", "gen_ai.prompt.0", "gen_ai.completion.0")


def speaks(record: Record) -> bool:
    return any(name.startswith(_MARKS) for name in record.attributes)


def read_span(record: Record) -> SpanContent | None:
    attributes = record.attributes
    kind, output = (
        attributes.get("traceloop.span.kind"),
        unquoted(attributes.get("traceloop.entity.output")),
    )
    if kind == "tool":
        name = first(attributes, "gen_ai.tool.name", "traceloop.entity.name")
        arguments = first(attributes, "gen_ai.tool.call.arguments", "traceloop.entity.input")
        result = attributes.get("gen_ai.tool.call.result", output)
        return reading.tool_call(name, attributes.get("gen_ai.tool.call.id"), arguments, result)
    if kind == "agent":
        return reading.agent(first(attributes, "gen_ai.agent.name", "traceloop.entity.name"), output)
    if kind:
        return reading.wrapper(output)
    is_numbered = any(name.startswith(_MARKS[2:]) for name in attributes)
    return (
        genai.model_call(record, attributes)
        if is_numbered and not _embeds(record)
        else genai.read_span(record)
    )


def _embeds(record: Record) -> bool:
    return record.attributes.get("llm.request.type") in ("embedding", "aembedding", "rerank")
