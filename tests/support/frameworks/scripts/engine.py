"""A scripted model behind the Chat Completions, Responses and Messages APIs, and an OTLP receiver."""

import json
import re

from tests.support.captures.scripts import capture

from .plays import BRIEF, Use

CREATED = 1767225600


def text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def system_of(request):
    items = request.get("messages") or request["input"]
    listed = [i["content"] for i in items if isinstance(i, dict) and i.get("role") in ("system", "developer")]
    given = [request.get("instructions"), request.get("system"), *listed]
    return "\n".join(text_of(each) for each in given if each) or None


def question_of(request):
    items = request.get("messages") or request["input"]
    return items if isinstance(items, str) else text_of(items[-1]["content"])


def tools_of(request):
    return [tool.get("function", tool) for tool in request.get("tools") or ()]


def tool_call(use, request, number):
    tool = next(tool for tool in tools_of(request) if re.match(use.pattern, tool["name"]))
    names = (tool.get("parameters") or tool["input_schema"]).get("required", ())
    known = {"order_id": use.order} | dict.fromkeys(("agent_name", "to_agent", "coworker"), "billing")
    arguments = json.dumps({name: known.get(name, BRIEF) for name in names})
    return {"id": f"call_{number}", "name": tool["name"], "arguments": arguments}


def halves(text):
    return text[:7], text[7:]


def chat(request, number, text, call, tokens):
    head = {"id": f"chatcmpl-{number}", "created": CREATED, "model": request["model"]}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens[:2])}
    usage["prompt_tokens_details"] = {"cached_tokens": tokens[2]}
    finish = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    message = {"role": "assistant", "content": text}
    if call:
        function = {"name": call["name"], "arguments": call["arguments"]}
        message["tool_calls"] = [{"id": call["id"], "type": "function", "function": function}]
    if not request.get("stream"):
        return head | {
            "object": "chat.completion",
            "choices": [finish | {"message": message}],
            "usage": usage,
        }
    first, rest = halves(text or call["arguments"])
    deltas = [message | {"content": first}, {"content": rest}]
    if call:
        opening = message["tool_calls"][0] | {"index": 0, "function": function | {"arguments": first}}
        more = {"index": 0, "function": {"arguments": rest}}
        deltas = [message | {"tool_calls": [opening]}, {"tool_calls": [more]}]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [finish | {"delta": {}}]})
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def responses(request, number, text, call, tokens):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
    if call:
        item = call | {"type": "function_call", "id": f"fc_{number}", "call_id": call["id"]}
    item["status"] = "completed"
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens[:2])}
    usage["input_tokens_details"] = {"cached_tokens": tokens[2], "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    # The API repeats the request's settings in its reply, and instrumentations read them there.
    echo = {"instructions": None, "previous_response_id": None, "tools": [], "tool_choice": "auto"}
    whole = {name: request.get(name, default) for name, default in echo.items()}
    whole |= {"id": f"resp_{number}", "object": "response", "created_at": CREATED, "model": request["model"]}
    whole |= {"status": "completed", "parallel_tool_calls": True, "output": [item], "usage": usage}
    if not request.get("stream"):
        return whole
    at = {"item_id": item["id"], "output_index": 0, "content_index": 0, "logprobs": []}
    kind, field = ("function_call_arguments", "arguments") if call else ("output_text", "text")
    body, empty = (call["arguments"], {"arguments": ""}) if call else (text, {"content": []})
    events = [
        ("created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": item | empty | {"status": "in_progress"}}),
        *([] if call else [("content_part.added", at | {"part": part | {"text": ""}})]),
        *((f"{kind}.delta", at | {"delta": half}) for half in halves(body)),
        (f"{kind}.done", at | {field: body}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": whole}),
    ]
    return [{"type": f"response.{name}", "sequence_number": n} | e for n, (name, e) in enumerate(events)]


def messages(request, number, text, call, tokens):
    block = {"type": "text", "text": text}
    if call:
        block = {
            "type": "tool_use",
            "id": call["id"],
            "name": call["name"],
            "input": json.loads(call["arguments"]),
        }
    usage = {"input_tokens": tokens[0] - tokens[2], "output_tokens": tokens[1]}
    usage |= {"cache_read_input_tokens": tokens[2], "cache_creation_input_tokens": 0}
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"]}
    if not request.get("stream"):
        return head | stop | {"content": [block], "usage": usage}
    kind, field = ("input_json_delta", "partial_json") if call else ("text_delta", "text")
    deltas = [{"type": kind, field: half} for half in halves(text or call["arguments"])]
    empty = {"input": {}} if call else {"text": ""}
    return [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": tokens[1]}},
        {"type": "message_stop"},
    ]


class Handler(capture.Handler):
    """Takes replies from the server's `script`, and notes what happened in its `calls` and `exports`."""

    def do_POST(self):  # noqa: N802
        body, name = self.body(), self.path.split("?")[0].rsplit("/", 1)[1]
        if name in self.server.exports:
            self.server.exports[name].append(body)
            self.answer(200, "", "application/x-protobuf")
        elif api := {"completions": chat, "responses": responses, "messages": messages}.get(name):
            self.reply(api, json.loads(body))
        else:
            self.answer(404, "{}")

    def reply(self, api, request):
        number = len(self.server.calls) + 1
        step = self.server.script[min(number, len(self.server.script)) - 1]
        call = tool_call(step, request, number) if isinstance(step, Use) else None
        # Every count differs, so that a search of the trace tells whether it is there.
        tokens = (1100 + 103 * number, 310 + 7 * number, 640 + 32 * number) if step else (None,) * 3
        self.server.calls.append({"request": request, "step": step, "call": call, "tokens": tokens})
        if step is None:
            error = {"type": "invalid_request_error", "message": "The request was refused.", "code": None}
            return self.answer(400, json.dumps({"error": error}))
        reply = api(request, number, None if call else step, call, tokens)
        if isinstance(reply, dict):
            return self.answer(200, json.dumps(reply))
        if api is chat:
            events = [f"data: {each}\n\n" for each in (*map(json.dumps, reply), "[DONE]")]
        else:
            events = [f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in reply]
        return self.answer(200, "".join(events), "text/event-stream")
