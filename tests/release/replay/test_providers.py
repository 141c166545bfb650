"""Whole runs, with default settings, on engines that are as strict as real ones."""

import json
import threading

import pytest

from casemill.demo.engine import Fault, Reply, scripted_engine
from casemill.lib.engines.workarounds import UNSIGNED
from casemill_contracts.chat import Conversation, Message
from tests.support import providers
from tests.support.judges import add_judge, said
from tests.support.replay import (
    add_samples,
    add_snapshot,
    asks,
    ended,
    engine_file,
    refund,
    replayed,
    results,
    resumed,
    says,
    start,
)
from tests.support.rows import chat
from tests.support.tools import wait_until

LONG_ID = "call_" + "x" * 60
SETTINGS = {"temperature": 0, "max_tokens": 500, "max_completion_tokens": 500}


def recordings():
    plain = refund().model_copy(update={"parameters": {"temperature": 0, "max_tokens": 500}})
    with_long_ids = Conversation.model_validate_json(refund(7).model_dump_json().replace("call_1", LONG_ID))
    interrupted = [*refund(8).messages[:4], asks("Hello?"), asks("Well?"), says("Shall I refund the $59.90?")]
    in_json = [Message(role="system", content="Rate the review."), asks("Fine."), says('{"stars": 4}')]
    return [
        plain,
        with_long_ids.model_copy(update={"parameters": SETTINGS}),
        Conversation(messages=interrupted, history_length=6),
        Conversation(messages=in_json, parameters={"response_format": {"type": "json_object"}}),
    ]


def model(request):
    """It does what production did, however the messages have been rearranged."""
    text = json.dumps(request["messages"])
    if "Rate the review" in text:
        return '{"stars": 4}'
    order = int(text.partition("Order ")[2].split()[0])
    match sum(each["role"] == "assistant" for each in request["messages"]):
        case 0:
            return Reply(None, [("get_order", {"order": order})])
        case 1:
            return "Shall I refund the $59.90?"
        case 2:
            return Reply(None, [("refund_order", {"order": order, "reason": "It came broken"})])
    return "The refund is on its way."


def handed_back(engine, read):
    messages = (each for request in engine.requests for each in request["messages"])
    return {read(each) for each in messages if each.get("tool_calls")} - {None}


def signature(message):
    return message["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")


@pytest.mark.trial
def test_every_provider_passes_in_both_modes_and_gets_its_own_thinking_back(casemill):
    add_samples(casemill, recordings())
    engines, notes = {}, {}
    for provider in providers.PROVIDERS:
        with scripted_engine(provider(model)) as engines[provider]:
            runs = [
                start(casemill.api, engine_file(engines[provider]), mode=m) for m in ("step", "trajectory")
            ]
            rows = [row for run in runs for row in results(casemill.api, ended(casemill.api, run))]
        assert [(row["status"], row["detail"]) for row in rows] == [("passed", "")] * 8, provider.__name__
        notes[provider] = {note for row in rows for note in row["removed"]}

    signatures = handed_back(engines[providers.gemini], signature)
    assert UNSIGNED in signatures
    assert len(signatures) == 1 + 4
    thoughts = handed_back(engines[providers.deepseek], lambda message: message.get("reasoning_content"))
    assert thoughts == {" ", "Thought 2", "Thought 6"}
    assert {"thought signatures", "parameter seed"} < notes[providers.gemini]
    assert {"the ids of tool calls", "the order of roles"} < notes[providers.mistral]
    answered = engines[providers.reasoning_model].requests
    assert any(each.get("max_completion_tokens") == 500 and "stream" not in each for each in answered)


def test_a_resumed_attempt_still_has_its_signatures_and_reasoning_is_stored_redacted(casemill):
    add_samples(casemill, [refund()])
    address = "kim.lee@mailbox.org"

    def thinking(request):
        reply = model(request)
        calls, text = ((), reply) if isinstance(reply, str) else (reply.tool_calls, None)
        return Reply(text, calls, fields={"reasoning_content": f"Perhaps {address} wrote."})

    with scripted_engine(providers.gemini(thinking)) as engine:
        run = replayed(casemill.api, engine_file(engine), mode="trajectory", max_tokens=1)
        assert run["state"] == "stopped"
        casemill.api.post(f"/v1/runs/{run['run_id']}/resume", {"max_tokens": 10**6})
        assert ended(casemill.api, run["run_id"])["candidate"]["statuses"] == {"passed": 1}
    assert handed_back(engine, signature) == {"c2lnbmVk0", "c2lnbmVk2"}
    stored = casemill.everything_stored()
    assert "Perhaps" in stored
    assert address not in stored


@pytest.mark.trial
def test_a_judge_works_on_every_provider_and_spent_quota_ends_the_run_at_once(casemill):
    add_snapshot(casemill, {"one": {"required": [{"type": "rubric", "text": "Is polite"}]}})
    with scripted_engine(lambda request: "Yes, please.") as candidate:
        for provider in providers.PROVIDERS:
            with scripted_engine(provider(lambda request: said("yes"))) as judge:
                add_judge(casemill.api, judge)
                run = replayed(casemill.api, engine_file(candidate), set="snap", judge="polite")
            assert run["candidate"]["statuses"] == {"passed": 1}, provider.__name__
    with scripted_engine(lambda request: Fault(429, "Check your plan", code="insufficient_quota")) as engine:
        run = replayed(casemill.api, engine_file(engine), set="snap")
    assert (run["state"], run["resumable"], len(engine.requests)) == ("failed", True, 1)
    assert "no quota or credit left" in run["reason"]


def test_cancel_frees_the_slots_of_hung_calls_and_a_limited_run_says_until_when(casemill):
    add_samples(casemill, [chat(f"Where is order {number}?") for number in range(3)])
    over, limited = threading.Event(), False

    def script(request):
        if limited:
            return Fault(429, headers={"Retry-After": "1800"})
        if request["model"] == "hangs":
            over.wait()
        return "It ships tomorrow."

    with scripted_engine(script) as engine:
        try:
            hung = start(casemill.api, engine_file(engine, model="hangs", concurrency=2))
            wait_until(lambda: len(engine.requests) == 2)
            behind = start(casemill.api, engine_file(engine, concurrency=2))
            casemill.api.post(f"/v1/runs/{hung}/cancel")
            run = ended(casemill.api, hung)
            assert (run["state"], run["candidate"]["statuses"]) == ("cancelled", {"skipped": 3})
            assert ended(casemill.api, behind)["candidate"]["statuses"] == {"passed": 3}
        finally:
            over.set()
        assert resumed(casemill.api, run)["candidate"]["statuses"] == {"passed": 3}

        limited = True
        run_id = start(casemill.api, engine_file(engine))
        until = wait_until(lambda: casemill.api.get(f"/v1/runs/{run_id}")["waiting_until"])
        assert until > casemill.clock().replace(microsecond=0).isoformat()
        for shown in casemill.cli("runs", "show", run_id).out, casemill.http.get(f"/runs/{run_id}").text:
            assert f"waits until {until[:10]} {until[11:14]}" in shown
        assert "waits until" in casemill.cli("runs", "list").out
        casemill.api.post(f"/v1/runs/{run_id}/cancel")
        run = ended(casemill.api, run_id)
    assert (run["waiting_until"], run["reason"].split()[0]) == (None, "Cancelled")
