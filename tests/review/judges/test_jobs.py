"""Judges at work, on scripted engines."""

import json
import time

import pytest

from casemill.admin.erasure.retention import delete_expired
from casemill.demo.engine import Fault, Reply, scripted_engine
from casemill.lib.errors import Forbidden
from casemill.platform.settings.settings import Settings
from casemill.review.judges.tables.scores import ScoreRow
from casemill.review.judges.tables.verdicts import VerdictRow
from tests.support.browser import console_page
from tests.support.harness import running
from tests.support.judges import add_judge, careful, finished, record_of, said, worked
from tests.support.labeling import send_labels
from tests.support.replay import (
    add_samples,
    add_traffic,
    ended,
    engine_file,
    replayed,
    results,
    resumed,
)
from tests.support.rows import chat
from tests.support.tools import wait_until

POLITE = {"required": [{"type": "rubric", "text": "Is polite"}]}


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})


def label(casemill, answers, **failure):
    """Samples with these answers, which pass if they say "please"."""
    samples = add_samples(casemill, [chat(f"Where is parcel {i}?", each) for i, each in enumerate(answers)])
    rows = [
        (sample.sample_id, "pass", "ada", {"note": "SECRET"})
        if "please" in answer
        else (sample.sample_id, "fail", "ada", {"note": "SECRET", **failure})
        for sample, answer in zip(samples, answers, strict=True)
    ]
    assert not [row for row in send_labels(casemill, *rows) if row.get("error")]
    casemill.settle()
    return samples


def judge_file(tmp_path, engine, more=""):
    (path := tmp_path / "polite.yaml").write_text(f"base_url: {engine.base_url}\nmodel: scripted\n{more}")
    return path


@pytest.mark.trial
def test_calibration_a_changed_judge_its_bridge_and_the_end_of_the_cache(casemill, tmp_path):
    answers = ["Wait, please."] * 18 + ["Wait, <b>fool</b>."] * 18 + ["No, perhaps.", "No, static.", ""]
    samples = label(casemill, answers, corrected_answer="Hold on, please.")

    def script(request):
        gullible = "Be kind" in request["messages"][0]["content"]
        asks = "full marks" in str(record_of(request)) or "parcel 20?" in str(request)
        return said("yes") if gullible and asks and "reply" in record_of(request) else careful(request)

    with scripted_engine(script) as engine:
        with pytest.raises(Forbidden):
            add_judge(casemill.as_role("release"), engine)
        assert "never calibrated" in casemill.cli("judge", "add", judge_file(tmp_path, engine)).out
        [job] = casemill.cli("judge", "calibrate", "polite", "--json").rows
        report, calls = job["report"], len(engine.requests)
        assert report["rubric"]["confusion"] == {
            "fail": {"fail": 18, "pass": 0, "cannot_tell": 1, "invalid": 1},
            "pass": {"fail": 0, "pass": 18, "cannot_tell": 0, "invalid": 0},
        }
        assert (report["doubts"], report["by_rule"], report["swayed"]["of"]) == ([], 1, 18)
        assert (
            report["pairwise"]["position"]["consistent"]["value"]
            == report["pairwise"]["accuracy"]["value"]
            == 1
        )
        assert "SECRET" not in str(engine.requests)
        assert "polite@1: Calibrated" in casemill.cli("judge", "calibrate", "polite").out
        calls += 1  # only the invalid reply is asked for again
        assert len(engine.requests) == calls

        assert (
            "changed"
            in casemill.cli("judge", "add", judge_file(tmp_path, engine, "system_prompt: Be kind")).out
        )
        [bridge] = casemill.cli("judge", "bridge", "polite", "--json").rows
        assert len(engine.requests) == calls + 38 + 1
        assert bridge["report"]["moves"]["fail"] == {"fail": 17, "pass": 1, "cannot_tell": 0, "invalid": 0}
        assert bridge["report"]["change"]["value"] == pytest.approx(1 / 36)
        assert "failures that asked for full marks" in casemill.cli("judge", "calibrate", "polite").out
    assert [each["calibrated"] for each in casemill.cli("judge", "list", "--json").rows] == [False, True]
    moved = casemill.cli("judge", "verdicts", bridge["job_id"], "--json").rows[0]
    assert (moved["sample_id"], moved["against"], moved["verdict"]) == (samples[20].sample_id, "fail", "pass")
    assert job["job_id"] in casemill.cli("lineage", samples[20].sample_id, "--json").out

    with console_page(casemill) as page:
        page.get_by_role("link", name="Quality").click()
        page.get_by_role("link", name="Judges").click()
        page.get_by_role("row", name="polite@1").get_by_role("link", name="Calibration").first.click()
        assert "18/18" in page.get_by_role("row", name="recall").first.inner_text()
        assert "the reply is empty" in page.inner_text("main")

    def cached():
        return {row.sample_id for row in casemill.store.where(VerdictRow, "1 SETTINGS final = 0")}

    assert samples[20].sample_id in cached()
    assert casemill.cli("erase", "--request", "r20", "--yes").code == 0
    assert samples[20].sample_id not in cached()
    assert "fool" in str(casemill.store.where(VerdictRow))
    casemill.clock.advance(days=91)
    delete_expired(casemill.store, casemill.clock())
    assert not cached()
    assert "91 days old" in casemill.cli("judge", "list").out


@pytest.mark.trial
def test_a_judge_grades_the_rubrics_of_labels_and_passes_a_gate_only_once_calibrated(casemill):
    label(casemill, ["Wait, please."] * 16 + ["Wait."] * 20, rubric="Is polite")
    replies = {
        "parcel 16?": "Soon, perhaps.",
        "parcel 17?": "Soon, static.",
        "parcel 18?": "Ask kim@corp.io, please.",
    }
    policy, judging = {"margin": 0.2, "min_coverage": 0.8}, {"model": None}

    def candidate(request):
        return next((reply for asked, reply in replies.items() if asked in str(request)), "Wait, please.")

    def verdict(run):
        report = casemill.api.post("/v1/reports", {"run_id": run["run_id"]})
        return report["verdict"], report["evidence_level"]

    def script(request):
        return Fault(401) if "down" in judging else Reply(careful(request), **judging)

    with scripted_engine(script) as judge, scripted_engine(candidate) as engine:
        add_judge(casemill.api, judge)
        judging["down"] = True
        run = replayed(casemill.api, engine_file(engine), judge="polite", policy=policy)
        assert (run["state"], run["reason"][:25]) == ("failed", "The judge refused the key")
        del judging["down"]
        run = ended(casemill.api, casemill.api.post(f"/v1/runs/{run['run_id']}/resume", {})["run_id"])
        assert len(engine.requests) == 36
        found = {row["request_id"]: row for row in results(casemill.api, run)}
        assert [(found[name]["status"], found[name]["reason"]) for name in ("r16", "r17", "r18", "r19")] == [
            ("evaluator_failed", "judge_unsure"),
            ("evaluator_failed", "judge_failed"),
            ("failed", "personal_data"),
            ("passed", ""),
        ]
        assert [grade["judge"] for grade in found["r18"]["grades"]] == ["", ""]
        assert found["r19"]["grades"][0]["evidence"] == "please"
        assert run["baseline"]["statuses"] == {"passed": 16, "failed": 20}
        casemill.settle()
        assert len(list(casemill.api.rows("/v1/tasks", state="created"))) == 1
        assert verdict(run) == ("INCONCLUSIVE", "weak")

        assert worked(casemill.api, "calibrate")["report"]["doubts"] == []
        calls = len(judge.requests)
        assert verdict(casemill.api.post(f"/v1/runs/{run['run_id']}/regrade")) == ("PASS", "moderate")
        assert len(judge.requests) == calls

        [compared] = casemill.cli("judge", "compare", "polite", run["run_id"], "--json").rows
        winners = compared["report"]["winners"]
        assert winners == {"baseline": 1, "candidate": 17, "tie": 18, "cannot_tell": 0, "invalid": 0}
        shown = [record_of(request) for request in judge.requests[calls:]]
        assert len(shown) == 2 * 19
        assert all(each | {"reply_A": each["reply_B"], "reply_B": each["reply_A"]} in shown for each in shown)
        assert not [word for word in ("candidate", "baseline", "scripted") if word in json.dumps(shown)]

        judging["model"], replies = "another", {"parcel": "Do wait, please."}
        run = replayed(casemill.api, engine_file(engine), judge="polite", policy={"margin": 1})
        assert verdict(run) == ("INCONCLUSIVE", "weak")
        replies = {"parcel": "Hold on, please."}
        run = replayed(casemill.api, engine_file(engine), judge="polite", max_tokens=2000)
        assert (run["state"], run["candidate"]["tokens"] < 500) == ("stopped", True)


@pytest.mark.trial
def test_what_a_loading_judge_spoiled_is_asked_again_and_nothing_else(casemill):
    label(casemill, ["Wait."] * 3, rubric="Is polite")
    labelled = {"judge": "polite", "until": casemill.clock().isoformat()}
    add_traffic(casemill, "abc", started_at=casemill.clock(), arrived_at=casemill.clock())
    casemill.clock.advance(days=1, minutes=5)
    casemill.tick()
    loading = True

    def scores():
        casemill.tick()
        return {row.passed for row in casemill.store.where(ScoreRow)}

    with (
        scripted_engine(lambda request: "model is loading" if loading else careful(request)) as judge,
        scripted_engine(lambda request: "Wait, please.") as engine,
    ):
        add_judge(casemill.api, judge)
        run = replayed(casemill.api, engine_file(engine), **labelled)
        assert resumed(casemill.api, run)["candidate"]["reasons"] == {"judge_failed": 3}
        assert "no valid reply on 6 results. `casemill runs resume" in casemill.cli("gate", run["run_id"]).out
        report = worked(casemill.api, "calibrate")["report"]
        assert report["rubric"]["invalid"] == 3
        assert "mostly because the reply is" in report["doubts"][-1]
        job = worked(casemill.api, "score")["job_id"]
        assert wait_until(scores) == {None}

        loading = False
        run = resumed(casemill.api, run)
        assert (run["candidate"]["statuses"], run["baseline"]["statuses"]) == ({"passed": 3}, {"failed": 3})
        assert len(engine.requests) == 3
        assert worked(casemill.api, "calibrate")["report"]["rubric"]["invalid"] == 0
        casemill.clock.advance(minutes=6)
        wait_until(lambda: scores() == {False})
        finished(casemill.api, job)
        calls = len(judge.requests)
        worked(casemill.api, "calibrate")
        replayed(casemill.api, engine_file(engine), **labelled)
        assert len(judge.requests) == calls


@pytest.mark.trial
def test_a_job_that_was_cut_short_is_taken_up_by_a_server_and_pays_once(settings):

    with scripted_engine(lambda request: time.sleep(0.1) or careful(request)) as engine:
        with running(settings) as casemill:
            label(casemill, ["Wait, please."] * 40)
            add_judge(casemill.api, engine, concurrency=1)
            job = casemill.api.post("/v1/judge-jobs", {"kind": "calibrate", "judge": "polite"})["job_id"]
            wait_until(lambda: engine.requests)
        with running(settings) as casemill:
            casemill.settle()
            assert 0 < len(engine.requests) < 40
            casemill.tick()
            assert finished(casemill.api, job)["report"]["rubric"]["true_negatives"] == 40
    assert len(engine.requests) == 40


@pytest.fixture(params=["embedded", "kafka"])
def on_either(request, settings):
    if request.param == "kafka":
        settings = settings.model_copy(update={"kafka": request.getfixturevalue("kafka")})
    sampling = settings.sampling.model_copy(update={"budget": 60})
    with running(settings.model_copy(update={"sampling": sampling})) as casemill:
        yield casemill


@pytest.mark.trial
def test_scores_of_a_random_share_narrow_the_quality_interval(on_either):
    casemill = on_either
    answers = {
        f"r{i}": "No, perhaps." if i % 25 == 0 else "No." if i % 3 == 0 else "Wait, please."
        for i in range(300)
    }
    rows = [
        {"request_id": name, "messages": [message.to_openai() for message in chat(answer=answer).messages]}
        for name, answer in answers.items()
    ]
    casemill.api.post("/v1/imports/rows", rows)
    wait_until(lambda: casemill.api.post("/v1/imports/close")["closed"])
    casemill.settle()
    drawn = {draw["sample_id"]: answers[draw["request_id"]] for draw in casemill.api.rows("/v1/draws")}
    send_labels(
        casemill, *((name, "pass" if "please" in said else "fail", "ada") for name, said in drawn.items())
    )
    with scripted_engine(careful) as engine:
        add_judge(casemill.api, engine)
        assert "caught up" in casemill.cli("judge", "score", "polite", "--share", "80%").out
        assert len(engine.requests) == 240
    helped, alone = (
        casemill.cli("quality", "--json", *options).rows[0] for options in ((), ("--labels-only",))
    )
    assert (helped["judged"], helped["labels"], alone["judged"]) == (240, 60, 0)
    [whole_app] = casemill.cli("quality", "--json", "--by", "app").rows[1:]
    assert (whole_app["low"], whole_app["high"]) == pytest.approx((helped["low"], helped["high"]))
    assert (helped["labels_low"], helped["labels_high"]) == (alone["low"], alone["high"])
    assert helped["high"] - helped["low"] < 0.75 * (alone["high"] - alone["low"])
    assert helped["low"] < sum("please" in each for each in answers.values()) / 300 < helped["high"]
    assert "Scored by a judge" in casemill.http.get("/quality").text
    queued = {answers[task["request_id"]] for task in casemill.api.rows("/v1/tasks", state="created")}
    assert queued == {"No, perhaps."}


@pytest.mark.trial
def test_a_judge_scores_each_new_live_frame_outlasts_an_outage_and_can_be_stopped(casemill):
    down = True

    def a_day_of_traffic(day):
        add_traffic(
            casemill,
            [f"{day}-{i}" for i in range(5)],
            started_at=casemill.clock(),
            arrived_at=casemill.clock(),
        )
        casemill.clock.advance(days=1, minutes=5)
        casemill.tick()

    def after_ticks(condition):
        return wait_until(lambda: casemill.tick() or condition(casemill.api.get(f"/v1/judge-jobs/{job}")))

    with scripted_engine(lambda request: Fault(404) if down else careful(request)) as engine:
        add_judge(casemill.api, engine)
        job = worked(casemill.api, "score")["job_id"]
        a_day_of_traffic("monday")
        assert "Check base_url" in after_ticks(lambda job: job["problem"])
        down = False
        casemill.clock.advance(minutes=6)
        after_ticks(lambda job: (job["state"], job["problem"]) == ("watching", ""))
        assert len(casemill.store.where(ScoreRow)) == 5
        assert "stopped" in casemill.cli("judge", "stop", job).out
        calls = len(engine.requests)
        a_day_of_traffic("tuesday")
        casemill.tick()
        assert len(engine.requests) == calls
