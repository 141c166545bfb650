"""The Vercel AI SDK's legacy `ai.*` spans."""

from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.responses import Answered
from casemill.lib.bodies.shapes import as_list, as_text, first
from casemill.lib.files.tables import column_name
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record


def speaks(record: Record) -> bool:
    return "ai.operationId" in record.attributes


def read_span(record: Record) -> SpanContent:
    attributes = record.attributes
    operation = as_text(attributes["ai.operationId"])
    text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
    if operation == "ai.toolCall":
        call = reading.under(attributes, "ai.toolCall.")
        return reading.tool_call(
            call.get("name"), call.get("id"), first(call, "args", "input"), first(call, "result", "output")
        )
    if not operation.endswith((".doGenerate", ".doStream")):
        return reading.wrapper(text)
    request, cut = reading.prompt_in(attributes.get("ai.prompt.messages"))
    tool_calls, tools = attributes.get("ai.response.toolCalls"), as_list(attributes.get("ai.prompt.tools"))
    parameters = {
        column_name(name): value for name, value in reading.under(attributes, "ai.settings.").items()
    }
    if "Object" in operation:
        parameters["response_format"] = {"type": "json_object"}
    reply = [{"content": text, "tool_calls": tool_calls}] if text or tool_calls else []
    return reading.model_call(
        request,
        Answered(to_messages(reply, "assistant")),
        tools=tools,
        parameters=parameters,
        truncated=cut or any(map(reading.is_cut, (tool_calls, *tools))),
    )
