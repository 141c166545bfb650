"""A visit as the trace that an instrumented application would export: OTLP's JSON, in the GenAI conventions."""

import hashlib
import json
from datetime import datetime
from itertools import groupby
from typing import Any

from casemill.demo.traffic import Turn, Visit


def trace_of(visit: Visit) -> dict[str, Any]:
    request = visit.request
    trace = _Trace(request)
    root = trace.begin(
        "invoke_agent",
        "support",
        None,
        {
            "gen_ai.agent.name": "support",
            "request.id": request["request_id"],
            "session.id": request["session_id"],
            "user.id": request["user_id"],
            "tenant.id": request["tenant"],
            "prompt.version": request["prompt_version"],
        },
    )
    history = [request["messages"][1]]
    for agent, turns in groupby(visit.turns, lambda turn: turn.agent):
        parent = trace.begin("invoke_agent", agent.name, root, {"gen_ai.agent.name": agent.name})
        for turn in turns:
            trace.end(trace.begin("chat", agent.model, parent, _model_call(turn, history)), turn.model_ms)
            if turn.result:
                call = _tool_call(turn.reply, turn.result)
                trace.end(trace.begin("execute_tool", turn.result["name"], parent, call), turn.tool_ms)
            history += turn.messages
        trace.end(parent)
    trace.end(root)
    resource = {"attributes": _attributes({"service.name": request["app"]})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": trace.spans}]}]}


class _Trace:
    """Spans on a clock that moves only when one ends."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._id = hashlib.sha256(request["request_id"].encode()).hexdigest()[:32]
        self._now = round(datetime.fromisoformat(request["timestamp"]).timestamp() * 1e6) * 1000
        self.spans: list[dict[str, Any]] = []

    def begin(
        self, operation: str, name: str, parent: dict[str, Any] | None, attributes: dict[str, str | int]
    ) -> dict[str, Any]:
        span = {
            "traceId": self._id,
            "spanId": f"{self._id[:14]}{len(self.spans):02x}",
            "parentSpanId": parent["spanId"] if parent else "",
            "name": f"{operation} {name}",
            "startTimeUnixNano": self._now,
            "attributes": _attributes({"gen_ai.operation.name": operation, **attributes}),
        }
        self.spans.append(span)
        return span

    def end(self, span: dict[str, Any], after_ms: int = 0) -> None:
        self._now += after_ms * 10**6
        span["endTimeUnixNano"] = self._now


def _model_call(turn: Turn, history: list[dict[str, Any]]) -> dict[str, str | int]:
    return {
        "gen_ai.request.model": turn.agent.model,
        "gen_ai.input.messages": json.dumps([{"role": "system", "content": turn.agent.prompt}, *history]),
        "gen_ai.output.messages": json.dumps([turn.reply]),
        "gen_ai.tool.definitions": json.dumps(turn.agent.tools),
        "gen_ai.usage.input_tokens": turn.input_tokens,
        "gen_ai.usage.output_tokens": turn.output_tokens,
    }


def _tool_call(reply: dict[str, Any], result: dict[str, Any]) -> dict[str, str | int]:
    return {
        "gen_ai.tool.name": result["name"],
        "gen_ai.tool.call.id": result["tool_call_id"],
        "gen_ai.tool.call.arguments": reply["tool_calls"][0]["function"]["arguments"],
        "gen_ai.tool.call.result": result["content"],
    }


def _attributes(given: dict[str, str | int]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"stringValue" if isinstance(value, str) else "intValue": value}}
        for key, value in given.items()
    ]
