"""Scripts that are as strict as real providers, after their documentation and public bug reports.

Each wraps a script that says what the model answers. OpenAI's own rules hold for every scripted engine.
"""

import itertools
import re
from dataclasses import replace

from casemill.demo.engine import Fault, Reply


def _reply(script, request):
    return Reply(reply) if isinstance(reply := script(request), str) else reply


def _of_assistant(messages):
    return [message for message in messages if message["role"] == "assistant"]


def gemini(script):
    """Signs its calls, and takes a call only with a signature of its own or the one for other models' calls."""
    numbers, valid = itertools.count(), {"skip_thought_signature_validator"}

    def strict(request):
        if "seed" in request:
            return Fault(400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.')
        for message in request["messages"]:
            for call in message.get("tool_calls", ())[:1]:
                signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
                if signature not in valid:
                    problem = "Corrupted thought signature." if signature else "Missing a thought_signature."
                    return Fault(400, problem)
        valid.add(signature := f"c2lnbmVk{next(numbers)}")
        signed = {"extra_content": {"google": {"thought_signature": signature}}}
        return replace(_reply(script, request), call_fields=signed)

    return strict


def deepseek(script):
    """Thinks before each reply, wants that back on every one, and knows no schema."""

    def strict(request):
        if request.get("response_format", {}).get("type") == "json_schema":
            return Fault(400, "This response_format type is unavailable now")
        if not all(message.get("reasoning_content") for message in _of_assistant(request["messages"])):
            return Fault(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        thought = f"Thought {len(request['messages'])}"
        return replace(_reply(script, request), fields={"reasoning_content": thought})

    return strict


def mistral(script):
    """Forbids every field that it does not know, and has rules for ids and for the order of roles."""

    def strict(request):
        messages = request["messages"]
        fields = {*request, *(key for each in messages for key in each)}
        fields |= {key for each in messages for call in each.get("tool_calls", ()) for key in call}
        for name in "seed", "max_completion_tokens", "stream_options", "reasoning_content", "extra_content":
            if name in fields:
                return Fault(422, f"body.{name}: Extra inputs are not permitted")
        for call in (call for message in messages for call in message.get("tool_calls", ())):
            if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
                return Fault(
                    400, f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
                )
        for before, after in itertools.pairwise(message["role"] for message in messages):
            if before == "tool" and after in ("user", "system"):
                return Fault(400, f"Unexpected role '{after}' after role 'tool'")
        return script(request)

    return strict


def reasoning_model(script):
    """OpenAI's, for an organisation that may not stream."""

    def strict(request):
        if "max_tokens" in request:
            return Fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if request.get("temperature", 1) != 1:
            return Fault(400, "Unsupported value: 'temperature'. Only the default (1) value is supported.")
        if request.get("stream"):
            return Fault(400, "Your organization must be verified to stream this model.")
        return script(request)

    return strict


def gemma(script):
    """A chat template's exceptions, which llama.cpp reports as its own failure."""

    def strict(request):
        roles = [message["role"] for message in request["messages"]]
        if "system" in roles:
            return Fault(500, "System role not supported")
        if any(before == after != "tool" for before, after in itertools.pairwise(roles)):
            return Fault(500, "Conversation roles must alternate user/assistant/user/assistant/...")
        return script(request)

    return strict


PROVIDERS = (gemini, deepseek, mistral, reasoning_model, gemma)
