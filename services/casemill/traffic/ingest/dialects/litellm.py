"""The span in which LiteLLM repeats a call as the provider saw it. Only this one has the tool calls' ids."""

from casemill.lib.bodies.requests import Asked, asked
from casemill.lib.bodies.responses import Answered, answered
from casemill.lib.bodies.shapes import structured
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record

_OF_THE_REQUEST = ("messages", "contents", "input", "prompt")


def speaks(record: Record) -> bool:
    return record.name == "raw_gen_ai_request"


def read_span(record: Record) -> SpanContent:
    """The fields of both bodies are side by side, as `llm.PROVIDER.FIELD`."""
    named = reading.under(record.attributes, "llm.")
    fields = {name.partition(".")[2]: structured(value) for name, value in named.items()}
    request = asked({name: value for name, value in fields.items() if name not in ("role", "content")})
    response = answered({name: value for name, value in fields.items() if name not in _OF_THE_REQUEST})
    # The span's parent has the call too, so what is not understood here is not lost.
    if not request.messages or any(each.unread for each in request.messages):
        request = Asked(tools=fields.get("tools"), body=request.body)
    if not response.body or any(each.unread for each in response.messages):
        response = Answered()
    if not (request.messages or response.messages):
        return reading.wrapper()
    return reading.model_call(request, response, facts={"library": "litellm.raw"})
