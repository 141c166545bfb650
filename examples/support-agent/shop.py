"""The shop in production. It traces the agent with OpenInference, and sends its customers' ratings to Casemill."""

import os
from functools import cache
from random import Random
from uuid import uuid4

import agent
import typer
from langchain_core.messages import AnyMessage
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from casemill.client import connect

PRODUCTION = "v1"

if "OTEL_EXPORTER_OTLP_ENDPOINT" not in os.environ:
    raise SystemExit("Paste the three `export` lines from Casemill's console into this terminal first.")

# Nothing here is Casemill's: the OTEL_EXPORTER_OTLP_* variables say where the traces go.
tracing = TracerProvider(resource=Resource({"service.name": "shop"}))
tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LangChainInstrumentor().instrument(tracer_provider=tracing)

commands = typer.Typer(add_completion=False)
built = cache(agent.build)


def answer(question: str, version: str) -> tuple[str, list[AnyMessage]]:
    """Returns the request's id, by which feedback finds it, and the conversation."""
    request_id = uuid4().hex[:12]
    metadata = {"request_id": request_id, "session_id": f"visit-{request_id}", "prompt_version": version}
    state = built(version).invoke({"messages": [("user", question)]}, {"metadata": metadata})
    return request_id, state["messages"]


@commands.command()
def ask(
    question: str, thumbs_down: str = typer.Option("", help="Rate the answer down, with this comment.")
) -> None:
    """Be one customer."""
    request_id, messages = answer(question, PRODUCTION)
    print(messages[-1].text)
    if thumbs_down:
        with connect() as casemill:
            casemill.feedback(request_id, 0, comment=thumbs_down)


@commands.command()
def customers(
    count: int, canary: str = typer.Option(PRODUCTION, help="Half of them get this prompt.")
) -> None:
    """Simulate customers. They know that returns are accepted for 30 days, and rate each answer by that."""
    random = Random(count)
    with connect() as casemill:
        for _ in range(count):
            age, wants_refund = random.randrange(1, 40), random.random() < 0.7
            order_id = f"WB-{random.randrange(100, 1000)}{age:02}"
            question = f"Please refund order {order_id}." if wants_refund else f"Where is order {order_id}?"
            request_id, messages = answer(question, random.choice((PRODUCTION, canary)))
            refunded = any(message.name == "issue_refund" for message in messages)
            pleased = refunded or not wants_refund or age > 30
            casemill.feedback(request_id, int(pleased))
        tracing.force_flush()
        casemill.settle()
    print(f"Served {count} customers.")


if __name__ == "__main__":
    commands()
