"""Traces of real agent frameworks, against what their scripted model received and sent."""

import random

import pytest

from tests.support.framework_traces import FRAMEWORKS, captures
from tests.support.otlp import assembled, fragments_in, taken


def read(*files):
    batch = taken(*files)
    assert not batch.rejected
    return assembled(fragments_in(batch))


def calls_in(chat):
    """What each call that was answered was given, in no order."""
    replies = [
        at for at, m in enumerate(chat.messages) if m.role == "assistant" and at >= chat.history_length
    ]
    given = [(chat.prompt_at(at), chat.tools_at(at)) for at in replies or [len(chat.messages)]]
    return given + [(each.prompt, each.tools) for each in chat.side_exchanges]


@pytest.mark.parametrize(("files", "entry"), captures())
def test_a_trace_gives_the_facts_of_its_script(files, entry):
    whole, expected, lost = read(*files), entry["expected"], entry.get("not_in_capture", ())
    request, chat = whole.request, whole.text.conversation
    found = {
        "user_text": next((m.content for m in reversed(chat.opening) if m.role == "user"), None),
        "answer": None if chat.answer_index is None else chat.messages[chat.answer_index].content,
        "error": request.error is not None,
        "session": request.session_id or None,
        "user": request.user_id or None,
        "tenant": request.tenant or None,
        "replayable": not request.unreplayable,
        "retrievals": [passage.id for each in chat.retrievals for passage in each.passages],
        **{name: list(getattr(request, name)) for name in ("tools", "failed_tools", "malformed_tools")},
        **{
            name: getattr(request, name) for name in ("model", "model_calls", "input_tokens", "output_tokens")
        },
    }
    expected = {"malformed_tools": []} | expected
    if found["user_text"] and (chat.retrievals or "user_text_sent" in expected):  # it is within a template
        found["user_text"] = expected["user_text"] if expected["user_text"] in found["user_text"] else None
    names = [name for name in found if name in expected and name not in lost]
    assert {name: found[name] for name in names} == {name: expected[name] for name in names}
    assert (request.trace_id, request.unread) == (entry["trace_id"], ())

    fragments = fragments_in(taken(*files))
    assert assembled(random.Random(0).sample(fragments * 2, 2 * len(fragments)))[:3] == whole[:3]


@pytest.mark.parametrize(("files", "entry"), [each for each in captures() if "calls" in each.values[1]])
def test_each_call_keeps_its_own_agent_model_prompt_tools_and_usage(files, entry):
    whole, lost = read(*files), entry["not_in_capture"]
    steps = [step for step in whole.steps if step.kind == "model_call"]
    given = [
        (
            prompt[0].content if prompt and prompt[0].role == "system" else None,
            [t["function"]["name"] for t in tools],
        )
        for prompt, tools in calls_in(whole.text.conversation)
    ]
    for number, (step, call) in enumerate(zip(steps, entry["calls"], strict=True)):
        known = {name: value for name, value in call.items() if f"calls.{number}.{name}" not in lost}
        facts = [name for name in known if name not in ("system", "tools") and known[name] is not None]
        assert {name: getattr(step, name) or 0 for name in facts} == {name: known[name] for name in facts}
        if "system" in known:
            offered = [tools for system, tools in given if system == known["system"]]
            assert offered
            if "tools" in known and f"calls.{number}.tool_definitions" not in lost:
                assert sorted(known["tools"]) in map(sorted, offered)


def test_a_handoff_is_a_tree_whose_calls_are_priced_by_their_own_models():
    whole = read(FRAMEWORKS / "agents-chat/refund.pb")
    names = {step.step_id: step.name for step in whole.steps}
    assert [(s.kind, s.name or s.model, names.get(s.parent_id), s.input_tokens) for s in whole.steps] == [
        ("agent", "Agent workflow", None, None),
        ("agent", "triage", "Agent workflow", None),
        ("model_call", "gpt-4o-mini", "triage", 100),
        ("tool_call", "transfer_to_billing", "triage", None),
        ("agent", "billing", "Agent workflow", None),
        ("model_call", "gpt-4o", "billing", 100),
        ("tool_call", "issue_refund", "billing", None),
        ("model_call", "gpt-4o", "billing", 100),
    ]
    assert whole.request.agents == ("triage", "billing")
    assert whole.request.cost_usd == pytest.approx((100 * 0.15 + 20 * 0.6 + 200 * 2.5 + 40 * 10) / 1e6)
    (setup,) = whole.text.conversation.setups
    assert (setup.agent, setup.replaces, [m.content for m in setup.opening]) == (
        "billing",
        1,
        ["You are the billing agent."],
    )
