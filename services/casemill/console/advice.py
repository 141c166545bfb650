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
    "native": Advice(
        "No text", "Send messages, or name a file's columns:", "--map prompt=COLUMN --map response=COLUMN"
    ),
}
_OTHER = {
    "truncated": Advice(
        "Cut short",
        "Raise the SDK's limit on attributes, and leave OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT unset.",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000",
    ),
    "remote_history": Advice(
        "History kept by the provider",
        "Send the whole conversation as input, instead of previous_response_id.",
    ),
    "media": Advice(
        "Holds an image, a sound or a file", "Nothing to change: only its type and hash are kept."
    ),
}

REFUSALS = {
    "invalid_json": "A line that could not be parsed. The import or the reply names it.",
    "invalid_request": "A request with a bad field. The import or the reply names it.",
    "invalid_feedback": "Feedback without a target, or with a value that is not from 0 to 1.",
    "invalid_otlp": "A span or log record with a bad id, time or field. The exporter logs the reason.",
    "undecodable": "An export that was too large or not OTLP. From Kafka, use the encoding otlp_proto or otlp_json.",
    "trace_too_large": "A trace with too many spans. Start a new trace for each request.",
    "wrong_tenant": "A record for a tenant that its sender's token is not for, or with none where it needs one.",
    "id_reused": "A request id that came again with other content. The first request kept it.",
    "sent_again": "The same record twice, as after a retry. It counts once.",
    "erased": "Something that was erased came again, and was left out. Erase it at its source too.",
}


def advice_for(reason: str, dialect: str) -> Advice:
    return _OTHER.get(reason) or _CAPTURE[dialect]
