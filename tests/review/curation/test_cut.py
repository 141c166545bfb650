from types import SimpleNamespace

import pytest

from casemill.demo.engine import Reply, scripted_engine
from casemill.release.replay.modes import by_step, by_trajectory
from casemill.review.curation.cut import cut
from casemill_contracts.chat import Conversation, Exchange, Message, Setup
from casemill_contracts.checks import Expectation
from tests.support.cases import accept_labels, labelled, write_cases
from tests.support.replay import (
    as_recorded,
    asks,
    calls,
    engine_file,
    refund,
    replayed,
    results,
    returns,
    says,
)
from tests.support.rows import request_row

LOOKS_UP = {"required": [{"type": "tool_call", "name": "get_order"}]}
NEEDLESS = Conversation(
    messages=[
        asks("Order 7 came broken."),
        says("What did it cost?"),
        asks("You should know that."),
        calls("get_order", order=7),
        returns('{"total": 59.9}'),
        calls("refund_order", order=7),
        returns("done"),
        calls("get_balance"),
        returns("59.9"),
        says("It is refunded."),
        asks("Thanks."),
        says("You are welcome."),
    ]
)


def at(conversation, wrong_at, **checks):
    return cut(conversation, SimpleNamespace(wrong_at=wrong_at, checks=Expectation(**checks)))


@pytest.mark.parametrize(("wrong_at", "length"), [(2, 5), (4, 5), (6, 9), (8, 9)])
def test_the_input_ends_before_the_mark_and_the_recording_with_its_turn(wrong_at, length):
    whole = refund().model_copy(update={"history_length": 6, "error_message": "timed out"})
    part = at(whole, wrong_at).conversation
    assert (part.opening, part.messages) == (whole.messages[:wrong_at], whole.messages[:length])
    assert (part.error_message is not None) == (length == 9)


@pytest.mark.parametrize("wrong_at", [None, 1, 3, 99])
def test_without_a_mark_on_the_assistant_nothing_is_cut(wrong_at):
    assert at(refund(), wrong_at) == (refund(), ())


def test_later_results_become_stubs_up_to_the_first_write_or_if_they_are_required():
    refunds = [{"type": "tool_call", "name": "refund_order"}]
    assert [stub.name for stub in at(NEEDLESS, 1).stubs] == ["get_order"]
    assert [stub.name for stub in at(NEEDLESS, 1, required=refunds).stubs] == ["get_order", "refund_order"]
    assert at(NEEDLESS, 5).stubs == ()


def test_a_later_agent_is_asked_with_its_own_prompt_and_keeps_only_its_sub_agents_and_passages():
    def prompt(text):
        return Message(role="system", content=text)

    looking = Exchange(prompt=[asks("Find the invoice")], reply=calls("search"), agent="finder")
    found = Exchange(prompt=[*looking.prompt, looking.reply, returns("#7")], reply=says("Invoice 7"))
    whole = Conversation(
        messages=[
            *(prompt("Route."), asks("Why two charges?"), calls("transfer_to_billing"), returns("ok")),
            *(calls("ask_finder"), returns("Invoice 7"), says("One is a hold."), says("Dear customer, …")),
        ],
        history_length=2,
        agent="triage",
        setups=[
            Setup(
                at=4, agent="billing", opening=[prompt("Bill.")], replaces=1, tools=[{"name": "ask_finder"}]
            ),
            Setup(at=7, agent="editor", opening=[prompt("Polish.")], replaces=1),
        ],
        side_exchanges=[Exchange(prompt=[asks("Is it safe?")], reply=says("safe")), looking, found],
        retrievals=[{"passages": [{"text": "Invoice 7"}]}, {"passages": [{"text": "Our house style"}]}],
    )
    part, asked = at(whole, 4).conversation, []

    def agent(name):
        return lambda messages, tools, parameters: (
            asked.append((name, tuple(messages), tools)) or says("A hold.")
        )

    by_trajectory(part, Expectation(), agent("triage"), agent)
    assert asked == [("billing", whole.prompt_at(4), whole.tools_at(4))]
    by_step(part, agent("triage"), agent)
    assert [name for name, _, _ in asked[1:]] == ["billing", "billing", "finder", ""]
    assert part.retrievals == whole.retrievals[:1]


def test_a_cut_case_fails_production_passes_a_fix_and_moves_with_its_mark(casemill):
    said = {"label": "fail", "checks": LOOKS_UP}
    case = accept_labels(casemill, labelled("a", NEEDLESS, wrong_at=1, **said))["a"]
    casemill.api.post("/v1/snapshots", {"alias": "main"})

    def fixed(request):
        if request["messages"][-1]["role"] == "tool":
            return Reply(f"I see {request['messages'][-1]['content']}")
        assert [tool["function"]["name"] for tool in request["tools"]] == ["get_order"]
        return Reply(None, [("get_order", '{"order": 7}')])

    for script, status in (as_recorded([NEEDLESS]), "failed"), (fixed, "passed"):
        with scripted_engine(script) as server:
            run = replayed(casemill.api, engine_file(server), set="main")
        assert [each["status"] for each in results(casemill.api, run)] == [status]

    own = {"forbidden": [{"type": "tool_call", "name": "refund_order"}]}
    write_cases(casemill, {"id": case["case_id"], **own})
    accept_labels(casemill, labelled("a", NEEDLESS, wrong_at=5, revision=2, **said))
    moved = casemill.api.get(f"/v1/cases/{case['case_id']}")["case"]
    assert (moved["history_length"], len(moved["messages"]), moved.get("stubs", [])) == (5, 10, [])
    assert moved["forbidden"][0]["name"] == "refund_order"


def test_a_run_of_samples_is_cut_too_and_is_not_graded_by_the_checks_of_another_turn(casemill):
    rows, event = labelled("a", NEEDLESS, label="fail", checks=LOOKS_UP, wrong_at=1)
    accept_labels(casemill, ([*rows, request_row("a")], event))
    with scripted_engine(as_recorded([NEEDLESS])) as server:
        run = replayed(casemill.api, engine_file(server))
    polite = {"forbidden": [{"type": "phrase", "text": "welcome"}]}
    accept_labels(casemill, labelled("a", NEEDLESS, label="fail", checks=polite, wrong_at=11, revision=2))

    again = casemill.api.post(f"/v1/runs/{run['run_id']}/regrade", {})

    assert [result["status"] for each in (run, again) for result in results(casemill.api, each)] == [
        "failed"
    ] * 2
