"""LangSmith's runs, whose inputs and outputs are the GenAI conventions' first attributes."""

from casemill.lib.bodies.shapes import as_dict, as_text, first
from casemill.traffic.ingest.dialects import genai, reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record


def speaks(record: Record) -> bool:
    return "langsmith.span.kind" in record.attributes


def read_span(record: Record) -> SpanContent:
    attributes = record.attributes
    given, returned = attributes.get("gen_ai.prompt"), attributes.get("gen_ai.completion")
    if (outputs := as_dict(returned)).keys() == {"output"} and not isinstance(outputs["output"], dict):
        returned = outputs["output"]
    match as_text(attributes["langsmith.span.kind"]).lower():
        case "llm":
            return genai.model_call(record, {**attributes, "gen_ai.completion": returned})
        case "tool":
            name = first(attributes, "gen_ai.tool.name", "langsmith.trace.name") or record.name
            return reading.tool_call(name, attributes.get("gen_ai.tool.call.id"), given, returned)
        case "retriever":
            return reading.retrieval(given, returned, attributes.get("index_version"))
    return reading.wrapper(returned)
