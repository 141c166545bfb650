"""LangSmith's runs, from the SDK, the API or a bulk export."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text, first, structured
from casemill.lib.files.values import is_blank
from casemill.traffic.ingest.envelopes import cells
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.spans import span, with_its_request
from casemill.traffic.ingest.otlp.record import Record

_TYPES = {"llm", "chain", "tool", "retriever", "embedding", "prompt", "parser"}


def run(given: Row, parent: Record | None = None) -> Iterator[Record]:
    """Its `session_id` is the project. A conversation's id is in the metadata."""
    row = cells.named(given)
    kind = as_text(row.get("run_type")).lower().removeprefix("runtypeenum.").replace("chat_model", "llm")
    if kind not in _TYPES:
        raise Unreadable("it is a LangSmith run, but its run_type is missing or not a known one")
    if not (extra := as_dict(row.get("extra"))) and cells.body(row.get("extra")):
        raise Unreadable(
            "its extra, which holds its tools and metadata, is neither JSON nor a Python literal"
        )
    metadata = as_dict(extra.get("metadata")) or as_dict(first(row, "metadata", "custom_metadata"))
    inputs, outputs = (cells.body(first(row, f"{side}s", side)) for side in ("input", "output"))
    start = cells.time_ns(row.get("start_time"), "start time")
    attributes = cells.prefixed("langsmith.metadata.", metadata) | {
        "langsmith.span.kind": kind,
        "gen_ai.prompt": inputs,
        "gen_ai.completion": outputs,
        "session.id": first(metadata, "session_id", "thread_id", "conversation_id") or row.get("thread_id"),
        "user.id": metadata.get("user_id"),
    }
    if kind == "llm":  # a chain's counts and cost are the sums of its calls'
        attributes |= _call(row, extra, metadata, start)
    elif kind == "tool":
        attributes |= {"gen_ai.tool.name": row.get("name"), "gen_ai.tool.call.id": extra.get("tool_call_id")}
    own_id = first(row, "id", "run_id")
    ancestors = [parent.trace_id, parent.span_id] if parent else _ancestors(row)
    parent_id = cells.identifier(row.get("parent_run_id")) or "".join(ancestors[-1:])
    root_id = ancestors[0] if ancestors else None if parent_id else own_id
    error = "" if is_blank(row.get("error")) else as_text(row["error"])
    record = span(
        cells.identifier(row.get("trace_id")) or root_id,
        own_id,
        parent_id,
        row.get("name"),
        attributes,
        start_ns=start,
        end_ns=cells.time_ns(row.get("end_time"), "end time"),
        failed=bool(error) or as_text(row.get("status")).lower() == "error",
        status_message=error.partition("Traceback (most recent call last)")[0].strip() or _last_line(error),
    )
    yield from with_its_request(record, inputs, outputs, _usage(row)) if kind == "chain" else [record]
    for child in cells.listed(row.get("child_runs"), "child_runs"):
        yield from run(child, record)


def _last_line(traceback: str) -> str:
    return traceback.strip().rpartition("\n")[2]


def _ancestors(row: Row) -> list[str]:
    """The root first. Each part of `dotted_order` is a time and a run's id, and the last is this run."""
    order = [part.partition("Z")[2] for part in as_text(row.get("dotted_order")).split(".")[:-1]]
    listed = structured(row.get("parent_run_ids"))
    return order or list(map(cells.identifier, listed if isinstance(listed, list) else ()))


def _call(row: Row, extra: Row, metadata: Row, start_ns: int) -> dict[str, Any]:
    parameters = cells.present(as_dict(extra.get("invocation_params")))
    first_token = cells.time_ns(row.get("first_token_time"), "first token's time")
    return cells.prefixed("gen_ai.usage.", _usage(row)) | {
        "llm.invocation_parameters": as_text(parameters or None),
        "gen_ai.request.model": first(parameters, "model", "model_name") or metadata.get("ls_model_name"),
        "gen_ai.provider.name": metadata.get("ls_provider"),
        "gen_ai.response.time_to_first_chunk": cells.seconds_between(start_ns, first_token),
    }


def _usage(row: Row) -> dict[str, float | None]:
    """LangSmith writes zero for a count or a cost that it does not know."""
    counts = {
        "input_tokens": first(row, "prompt_tokens", "input_tokens"),
        "output_tokens": first(row, "completion_tokens", "output_tokens"),
        "cache_read.input_tokens": as_dict(row.get("prompt_token_details")).get("cache_read"),
    }
    usage = {name: cells.amount(count, whole=True) or None for name, count in counts.items()}
    return usage | {"cost": cells.amount(row.get("total_cost")) or None}
