"""The user's own function as a candidate."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from openai import OpenAI

from casemill.client import BadInput, Unavailable, connect
from casemill.demo.engine import Fault, scripted_engine
from casemill.lib.errors import Conflict, Forbidden
from casemill.platform.settings.settings import Settings
from casemill.replaying.turn import ToolError
from casemill_contracts.api.functions import Actions
from casemill_contracts.api.replay import NewRun
from casemill_contracts.engine import Function
from tests.support.judges import add_judge, careful
from tests.support.replay import SAYS_TOMORROW, add_samples, add_snapshot, engine_file, refund
from tests.support.tools import free_port, program


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", replay={"bubblewrap": str(program("bwrap", "bubblewrap"))})


@pytest.fixture
def client(casemill):
    with connect(casemill.url, casemill.token_for("ci", "release")) as client:
        yield client


def refunding(turn):
    if turn.messages[-1]["content"] != "Yes.":
        assert turn.system_prompt == "You help a shop's customers."
        assert [each["role"] for each in turn.messages] == ["user"]
        assert turn.call("get_order", order=1042) == '{"total": 59.9}'
        return "Shall I refund the $59.90?"
    assert [each["role"] for each in turn.messages] == ["user", "assistant", "tool", "assistant", "user"]
    turn.call("refund_order", '{"order": 1042, "reason": "Broken"}')
    return "The refund is on its way."


def swallowing(turn):
    """As a framework does, in a thread, with whatever a tool raises."""

    def tool():
        try:
            return turn.call("delete_account", {"user": 7})
        except Exception as error:
            return str(error)

    with ThreadPoolExecutor() as pool:
        return pool.submit(tool).result()


async def in_a_task_group(turn):
    async def tool():
        turn.call("delete_account", user=7)

    async with asyncio.TaskGroup() as group:
        group.create_task(tool())


def crashing(turn):
    raise KeyError("jane.doe@example.com")


@pytest.mark.trial
def test_a_function_gets_each_turn_and_the_recorded_tools_and_is_stopped_where_there_is_no_result(
    casemill, client
):
    [sample] = add_samples(casemill, [refund()])
    verdict = client.replay("samples", refunding, version="v1")
    assert (verdict.verdict, bool(verdict), verdict.failures()) == ("PASS", True, {})
    assert verdict.report.configurations.candidate == "refunding"
    assert "ran outside Casemill" in str(verdict)
    assert "refunding" in casemill.http.get(f"/runs/{verdict.run_id}").text
    assert verdict.run_id in casemill.cli("lineage", sample.sample_id).out

    for function, words in (
        (swallowing, "`delete_account`"),
        (in_a_task_group, "`delete_account`"),
        (crashing, "model failed (agent crashed): KeyError"),
        (lambda turn: " ", "empty reply"),
        (lambda turn: [turn.call("get_order", order=1042) for _ in range(99)], "too many calls"),
    ):
        failed = client.replay("samples", function)
        assert (failed.verdict, bool(failed)) == ("FAIL", False)
        assert words in failed.failures()[sample.sample_id]
    assert "jane.doe" not in casemill.everything_stored()

    assert client.reports.get(verdict.report.report_id).outcome == "PASS"
    client.replay("samples", crashing, name="refunding", version="v1")
    assert client.reports.get(verdict.report.report_id).outcome == "INCOMPLETE"
    with pytest.raises(BadInput, match="as text, and gave a dict"):
        client.replay("samples", lambda turn: {"content": "Yes"})


def test_what_a_function_says_is_redacted_and_a_stubs_error_is_raised_to_it(casemill, client):
    stubs = [{"name": "get_order", "error": "timed out"}]
    with connect(casemill.url, casemill.token) as admin:
        admin.write_cases({"id": "a", "input": "When does it come?", "stubs": stubs} | SAYS_TOMORROW)
        admin.freeze("bugs")

    def answer(turn):
        with pytest.raises(ToolError, match="timed out"):
            turn.call("get_order")
        turn.retrieved("mail of jane.doe@example.com", [{"id": 4, "text": "Ask jane.doe@example.com"}])
        return "It comes tomorrow. Write to jane.doe@example.com. What did Nakamura change?"

    [result] = client.follow(client.replay("bugs", answer).run_id).results()
    assert (result.output.leaks, result.output.retrievals[0].passages[0].id) == (("EMAIL_ADDRESS",), "4")
    assert [each for each in ("jane.doe", "Nakamura") if each in casemill.everything_stored()] == []


def test_the_first_result_stands_and_a_run_that_lacks_an_answer_cannot_pass(casemill, client):
    add_snapshot(casemill, dict.fromkeys("ab", SAYS_TOMORROW))
    wanted = NewRun(
        set="snap", candidate=Function(function="f"), policy={"margin": None, "min_pass_rate": 0.4}
    )
    replay = client.follow(client.runs.start(wanted).run_id)
    for text in ("Never.", "tomorrow"):
        assert replay.play("a", lambda turn, text=text: text)[0][0].status == "failed"
    assert (replay.resume().state, replay.verdict().verdict) == ("stopped", "INCOMPLETE")
    assert not client.runs.get(replay.run_id).resumable
    replay.play("b", lambda turn: "tomorrow")
    assert (replay.resume().state, replay.verdict().verdict) == ("completed", "PASS")

    with pytest.raises(BadInput, match="no more than 1"):
        client.runs.play(replay.run_id, Actions(case_id="a", attempt=2))
    with connect(casemill.url, casemill.token_for("vi", "viewer")) as viewer, pytest.raises(Forbidden):
        viewer.runs.play(replay.run_id, Actions(case_id="a"))
    with (
        scripted_engine(lambda request: "tomorrow") as engine,
        connect(casemill.url, casemill.token) as admin,
    ):
        of_engine = admin.replay("snap", engine_file(engine))
    assert of_engine.passed
    with pytest.raises(Conflict, match="is a function"):
        client.runs.play(of_engine.run_id, Actions(case_id="a"))


def test_an_async_function_works_inside_a_running_loop_and_a_limit_cannot_show_that_all_cases_pass(
    casemill, client
):
    async def answer(turn):
        await asyncio.sleep(0)
        return "It comes tomorrow \ud83d"

    async def notebook():
        return client.replay("snap", answer)

    add_snapshot(casemill, dict.fromkeys("ab", SAYS_TOMORROW))
    assert asyncio.run(notebook()).passed
    limited = client.replay("snap", answer, limit=1)
    assert (limited.verdict, "Its limit left out 1 case" in str(limited)) == ("INCOMPLETE", True)


def test_an_outage_of_the_functions_model_is_missing_evidence_and_never_takes_the_recorded_answer(
    casemill, client
):
    add_samples(casemill, [refund()])
    with scripted_engine(lambda request: Fault(503)) as busy:
        for url in (busy.base_url, f"http://127.0.0.1:{free_port()}/v1"):
            with OpenAI(base_url=url, api_key="none", max_retries=0) as model:
                verdict = client.replay(
                    "samples",
                    lambda turn, model=model: model.chat.completions.create(
                        model="m", messages=turn.messages
                    ),
                )
            assert verdict.verdict == "INCOMPLETE"
            assert [each.status for each in client.follow(verdict.run_id).results()] == ["infra_failed"]


def test_an_outage_of_ours_is_not_the_functions_failure(casemill, client, monkeypatch):
    [sample] = add_samples(casemill, [refund()])
    replay = client.follow(client.runs.start(NewRun(set="samples", candidate=Function(function="f"))).run_id)

    def answer(turn):
        with monkeypatch.context() as patch, pytest.raises(BaseException, match=r"^$"):  # noqa: PT012
            patch.setattr(replay.runs._http, "base_url", "http://127.0.0.1:1")
            turn.call("get_order", order=1042)
        return "I could not look it up."

    with pytest.raises(Unavailable):
        replay.play(sample.sample_id, answer)
    assert replay.results() == []


def test_the_worker_asks_the_judge_and_runs_python_checks_and_an_answer_outlasts_the_judges_outage(
    casemill, client
):
    code = {"type": "python", "file": "c.py", "function": "f", "source": "def f(*given):\n    return True\n"}
    add_snapshot(
        casemill, {"a": {"required": [{"type": "rubric", "text": "Is polite"}]}, "b": {"required": [code]}}
    )
    with scripted_engine(lambda request: Fault(401)) as engine:
        add_judge(casemill.api, engine)
        wanted = NewRun(set="snap", candidate=Function(function="f"), judge="polite", policy="known-bugs")
        replay = client.follow(client.runs.start(wanted).run_id)
        played, _ = replay.play("a", lambda turn: "Wait, please.")
        with pytest.raises(Unavailable, match="could not be graded"):
            replay.graded(played)
        engine.script = careful
        assert [each.status for each in replay.graded(played)] == ["passed"]
        assert [each.status for each in replay.graded(replay.play("b", lambda turn: "Soon.")[0])] == [
            "passed"
        ]
        assert replay.resume().state == "completed"
