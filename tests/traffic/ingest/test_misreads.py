"""Small files of kinds that are easy to misread, through `casemill run`."""

import json
from pathlib import Path

from casemill.traffic.assembly.tables import ConversationRow, RequestRow
from tests.support.otlp import chat, export, span

MISREADS = Path(__file__).parents[2] / "support" / "misreads"
NOTHING_AMISS = {"error": None, "unreplayable": "", "failed_tools": (), "unread": ()}
RIGHT = {
    "api-body-as-text-a": {
        "answer": "It is 6.",
        "input_tokens": 20,
        "output_tokens": 410,
        "model": "gemini-x",
    },
    "cached-token-counts-a": {"input_tokens": 1000, "cached_tokens": 900, "output_tokens": 210},
    "error-body-as-answer-a": {"answer": None, "error": "rate_limit_error"},
    "framework-content-a": {"question": "Is the pool open?", "answer": "Until eight."},
    "graph-interrupt-a": {"tools": ("ask_human",)},
    "input-list-with-tool-call-a": {"tools": ("free_tables",), "answer": "Yes, two tables are free."},
    "langfuse-langchain-tools-a": {
        "roles": ["user", "assistant", "tool", "assistant"],
        "offered": ["get_stock"],
    },
    "output-is-message-state-a": {"roles": ["user", "assistant"], "answer": "Try a tomato soup."},
    "python-repr-messages-a": {"question": "Do you ship abroad?", "answer": "Yes, we do."},
    "repr-c": {"question": "Describe this", "unreplayable": "media"},
    "sharegpt-tool-roles-a": {"roles": ["user", "assistant", "tool", "assistant"], "tools": ("get_rate",)},
    "tool-call-without-result-a": {"unreplayable": "missing_tool_result"},
    "unknown-content-parts-a": {"roles": ["user", "assistant", "tool", "assistant"], "tools": ("get_order",)},
    "vllm": {"first_token_ms": 120, "input_tokens": 50, "model": "", "unreplayable": "no_content"},
    "odd-part": {"question": "See", "unreplayable": "not_understood", "unread": ("part:hologram",)},
    "odd-attribute": {"unreplayable": "not_understood", "unread": ("attribute:acme.prompt",)},
    "shortened": {"unreplayable": "truncated"},
    "picture-in-a-body": {"unreplayable": "media"},
}


def test_each_kind_gives_its_right_result_and_what_is_not_understood_is_said(casemill, tmp_path):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    hidden = {"casemill.request_id": "odd-attribute", "acme.prompt": "Hi"}
    rows = [
        {
            "id": "shortened",
            "prompt": "Dear... (litellm_truncated skipped 900 chars) ...bye",
            "response": "Hi",
        },
        {"id": "odd-part", "messages": [{"role": "user", "content": ["See", {"type": "hologram"}]}]},
        {"id": "picture-in-a-body", "request": {"messages": [{"role": "user", "content": ["See", picture]}]}},
        export(span(1, chat(None, None) | hidden)),
        export(span(1, {"acme.llm.prompt": "Hi"}, trace="cd" * 16), span(1, trace="ef" * 16)),
    ]
    (own := tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (summary,) = casemill.cli("run", own, *sorted(MISREADS.iterdir()), "--json").rows
    texts = {row.trace_key: row.conversation for row in casemill.store.where(ConversationRow)}
    found = {}
    for request in casemill.store.where(RequestRow):
        text, name = texts[request.trace_key], request.request_id if request.request_id in RIGHT else "vllm"
        facts = vars(request) | {
            "question": text.user_text,
            "answer": None if text.answer_index is None else text.messages[text.answer_index].content,
            "roles": [message.role for message in text.messages],
            "offered": [tool["function"]["name"] for tool in text.tools],
        }
        found[name] = {fact: facts[fact] for fact in NOTHING_AMISS | RIGHT[name]}
    assert found == {name: NOTHING_AMISS | facts for name, facts in RIGHT.items()}
    causes = ("part:hologram", "attribute:acme.prompt", "attribute:acme.llm.prompt", "no_model_call")
    assert summary["unread"] == dict.fromkeys(causes, 1)
    assert (summary["cost_usd"], summary["priced_requests"]) == (None, 0)
    page = casemill.http.get("/traffic").text
    assert all(words in page for words in ("hologram", "acme.llm.prompt", "A trace without a model call"))
