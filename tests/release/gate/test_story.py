"""One report through the real replay, releases and erasure."""

import pytest

from casemill.demo.engine import scripted_engine
from tests.support.replay import add_samples, engine_file, replayed
from tests.support.rows import chat, request_row


@pytest.mark.trial
def test_a_blind_replay_is_signed_off_released_and_survives_an_erasure(casemill):
    samples = add_samples(casemill, [chat(f"Where is order {number}?") for number in range(12)])
    policy = {"margin": 0.5, "blind": True, "max_cost_per_correct": 1, "max_p95_latency_ms": 60_000}
    with scripted_engine(lambda request: "It ships tomorrow.") as engine:
        old, new = (engine_file(engine, model=name, input_price=2) for name in ("secret-old", "secret-new"))
        run_id = replayed(casemill.api, new, baseline=old, policy=policy)["run_id"]
    [report] = casemill.cli("gate", run_id, "--json").rows
    report_id = report["report_id"]
    assert report["verdict"] == "PASS"
    assert any("agreement with production" in caveat["detail"] for caveat in report["caveats"])
    paths = (
        f"/reports/{report_id}",
        "/runs",
        f"/runs/{run_id}",
        f"/v1/runs/{run_id}",
        f"/v1/runs/{run_id}/results",
    )
    assert [path for path in paths if "secret" in casemill.http.get(path).raise_for_status().text] == []
    assert report_id in casemill.cli("lineage", samples[0].sample_id).out

    casemill.cli("report", "sign-off", report_id)
    casemill.api.post("/v1/releases", {"name": "v2", "report": report_id, "reason": "passed"})
    for state in "staged", "canary":
        casemill.api.post("/v1/releases/v2/moves", {"state": state, "reason": "passed"})
    live = {"model": "secret-new", "input_tokens": 1000, "output_tokens": 5}
    casemill.commit(request_row(f"live{number}", **live) for number in range(10))
    lines = {line["signal"]: line for line in casemill.api.get("/v1/releases/v2/canary")["lines"]}
    assert round(lines["cost"]["canary"]["value"], 9) == 0.002
    assert lines["request_cost"]["offline_candidate"] == report["candidate"]["cost_per_result"] > 0
    casemill.cli("release", "traffic", "v2", "--prompt-version", "v2")
    assert casemill.api.get("/v1/releases/v2/canary")["canary_sessions"] == 0

    assert casemill.cli("erase", "--request", samples[0].request_id, "--yes").code == 0
    [after] = casemill.cli("gate", run_id, "--json").rows
    assert (after["report_hash"], after["paired"]) == (report["report_hash"], report["paired"])
    assert [mark["kind"] for mark in after["standing"]["marks"]] == ["not_reproducible"]
