"""What the applications share: two agents, their tools, and the export of spans and logs.

An application is run as `python app_NAME.py FOLDER SCENARIO QUESTION...`, with one question for each turn.
"""

import os
from contextlib import nullcontext, suppress
from typing import NamedTuple

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from .plays import BILLING_PROMPT, SESSION, TENANT, TRIAGE_PROMPT, USER

IDS = {"session.id": SESSION, "user.id": USER, "tenant.id": TENANT}
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
ASK_BILLING = "Ask the billing desk."


def get_order(order_id: str) -> dict:
    """Look up an order."""
    if order_id == "E-5000":
        raise ConnectionError("The order system is down.")
    return {"order_id": order_id, "status": "shipped", "arrives": "Friday"}


def find_store(order_id: str) -> dict:
    """Find the store that packed an order."""
    return {"order_id": order_id, "store": "Harbour Street"}


def issue_refund(order_id: str) -> dict:
    """Refund an order."""
    return {"order_id": order_id, "refunded": True}


def get_invoice(order_id: str) -> dict:
    """Fetch an order's invoice."""
    return {"order_id": order_id, "total": "80.00"}


class Role(NamedTuple):
    name: str
    model: str
    prompt: str
    tools: tuple


TRIAGE = Role("triage", "gpt-4o-mini", TRIAGE_PROMPT, (get_order, find_store))
BILLING = Role("billing", "gpt-4o", BILLING_PROMPT, (issue_refund, get_invoice))


def traced(export=True):
    provider = TracerProvider()
    if export:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider


def logged():
    provider = LoggerProvider()
    provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    _logs.set_logger_provider(provider)
    return provider


def request_span():
    """The application's own span, as a web framework would open it."""
    attributes = {"http.request.method": "POST", "http.route": "/chat"} | IDS
    return trace.get_tracer("shop").start_as_current_span(
        "POST /chat", kind=trace.SpanKind.SERVER, attributes=attributes
    )


def setting(scenario):
    if scenario == "err":
        return suppress(Exception)
    return request_span() if "app" in scenario.split("-") else nullcontext()


def openai_options():
    return {"base_url": os.environ["OPENAI_BASE_URL"], "api_key": os.environ["OPENAI_API_KEY"]}
