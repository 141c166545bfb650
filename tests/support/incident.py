"""A trace whose tool timed out, and a session that went wrong."""

import json

from tests.support.otlp import chat, export, span

QUESTION = "I am Mia Li, on 415-555-0116. Where is order 884?"
ANSWER = "**Sorry**, Mia. See [help](https://example.com/help) ![logo](https://example.com/logo.png)"


def timed_out(extra_steps=0):
    call = {"id": "c1", "type": "function", "function": {"name": "find_order", "arguments": '{"order": 884}'}}
    asked = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    calling = {"role": "assistant", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"error": "no answer in time"})}
    usage = {"gen_ai__usage__input_tokens": 900, "gen_ai__usage__output_tokens": 40}
    usage |= {"gen_ai__request__model": "gpt-4o", "gen_ai__request__temperature": 0.3}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find_order"}
    failure = {"gen_ai.tool.call.id": "c1", "error.type": "TimeoutError"}
    status = {"code": 2, "message": "the warehouse did not answer Mia Li"}
    return export(
        span(1, agent | {"casemill.request_id": "slow", "session.id": "visit"}, seconds=9),
        span(2, chat(asked, [calling], **usage), parent=1, seconds=0.6),
        span(3, tool | failure, parent=1, start=0.6, seconds=7.5, status=status),
        span(4, chat([*asked, calling, result], ANSWER, **usage), parent=1, start=8.1, seconds=0.9),
        *(
            span(
                10 + n,
                tool | {"gen_ai.tool.name": f"check_{n}"},
                parent=1,
                start=8.2 + n / 1000,
                seconds=0.01,
            )
            for n in range(extra_steps)
        ),
    )


def session(name, turns, **facts):
    """Each request repeats all that was said before it."""
    said, records = [{"role": "system", "content": "Be brief."}], []
    for number in range(1, turns + 1):
        said += [
            {"role": "user", "content": f"question {number} of {name}."},
            {"role": "assistant", "content": f"answer {number} of {name}."},
        ]
        ids = {"request_id": f"{name}-{number}", "session_id": name, "app": "shop"}
        records.append(ids | {"timestamp": f"2026-03-01T10:{number:02}:00Z", "messages": [*said]} | facts)
    return records
