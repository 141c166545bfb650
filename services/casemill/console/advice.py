"""What a sender can change so that its requests can be replayed, or its records taken."""

from typing import NamedTuple


class Advice(NamedTuple):
    problem: str
    remedy: str
    setting: str = ""


_CAPTURE = {
    "genai": Advice(
        "No text",
        "Switch content capture on. Where the library logs it as events, export logs to Casemill too.",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only",
    ),
    "openinference": Advice(
        "No text", "Stop hiding messages.", "OPENINFERENCE_HIDE_INPUTS=false OPENINFERENCE_HIDE_OUTPUTS=false"
    ),
    "openllmetry": Advice("No text", "Switch content tracing on.", "TRACELOOP_TRACE_CONTENT=true"),
    "vercel": Advice(
        "No text", "In the call's telemetry options:", "recordInputs: true, recordOutputs: true"
    ),
    "pydantic_ai": Advice(
        "No text", "Instrument the agent with:", "InstrumentationSettings(include_content=True)"
    ),
    "langfuse": Advice(
        "No text",
        "Give each generation its input and output.",
        "LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true",
    ),
    "langsmith": Advice(
        "No text",
        "Stop hiding inputs and outputs.",
        "LANGSMITH_HIDE_INPUTS=false LANGSMITH_HIDE_OUTPUTS=false",
    ),
    "native": Advice(
        "No text", "Send messages. When you import a file, say which columns are the prompt and the response."
    ),
}
_OTHER = {
    "truncated": Advice(
        "Cut short",
        "Raise the SDK's limit on attributes, and leave OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT unset. "
        "For LiteLLM's spend logs, raise MAX_STRING_LENGTH_PROMPT_IN_DB.",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000",
    ),
    "remote_history": Advice(
        "History kept by the provider",
        "Send the whole conversation as input, instead of previous_response_id.",
    ),
    "media": Advice(
        "Contains an image, audio or a file", "Nothing to change: only its type and hash are kept."
    ),
    "missing_tool_result": Advice(
        "A tool call has no result", "Record what each tool returned, between the call and the next reply."
    ),
    "not_understood": Advice(
        "Not understood", "Text was sent in a form that Casemill does not read. See below."
    ),
    "withheld": Advice(
        "Text withheld", "Redaction failed on it, so it was not stored. The server's log says where."
    ),
}
_OF_A_FILE = (
    "The imported file lacks all or part of their text. Have whatever wrote it keep whole messages, "
    "and export it again."
)
_UNREAD = {
    "body": Advice(
        "A body that is cut short or of an unknown shape",
        "Log the messages, or the body of a supported provider's API.",
    ),
    "part": Advice("A part of a message, of an unknown type", "The rest of the message is kept."),
    "item": Advice("An item among the messages, of an unknown type", "The other messages are kept."),
    "message": Advice("A message whose content is in an unknown field", "Put its text in content."),
    "attribute": Advice(
        "Text in an unknown attribute",
        "Record a call's text as:",
        "gen_ai.input.messages, gen_ai.output.messages",
    ),
    "operation": Advice(
        "A span of an unknown operation", "If it is a model call, set:", "gen_ai.operation.name=chat"
    ),
    "several_sessions": Advice(
        "A trace that continues in other sessions after its root span", "Start a new trace for each request."
    ),
    "no_model_call": Advice(
        "A trace without a model call",
        "It is not counted as a request. If it did call a model, instrument that model's client.",
    ),
}

REFUSALS = {
    "invalid_json": "A line that could not be parsed. The import summary or the API response says which.",
    "invalid_request": "A request with a bad field. The import summary or the API response says which.",
    "invalid_feedback": "Feedback with no target, no value, or a value outside its scale in the settings.",
    "invalid_otlp": "A span or log record with a bad id, time or field. The exporter logs the reason.",
    "undecodable": "An export that was too large or not OTLP. From Kafka, use the encoding otlp_proto or otlp_json.",
    "too_large": "A request or span that is larger than Kafka accepts. Shorten it, or have the limit raised.",
    "trace_too_large": "A trace with too many spans. Start a new trace for each request.",
    "wrong_tenant": "A record for a tenant that its sender's token is not for, or with none where it needs one.",
    "id_reused": "A request id that came again with other content. The first request kept it.",
    "sent_again": "The same record twice, as after a retry. It counts once.",
    "erased": "Something that was erased came again, and was left out. Erase it at its source too.",
}


def advice_for(reason: str, dialect: str, origin: str) -> Advice:
    advice = _OTHER.get(reason) or _CAPTURE[dialect]
    # No variable changes a file that has been written.
    return advice._replace(remedy=_OF_A_FILE, setting="") if origin == "import" and advice.setting else advice


def advice_on_unread(cause: str) -> Advice:
    """A cause whose name held personal data is stored as a hash."""
    return _UNREAD.get(cause.partition(":")[0], _UNREAD["body"])
