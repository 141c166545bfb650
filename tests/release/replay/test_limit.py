"""A run of part of a set keeps what can veto a release, and says that it is a part."""

import json

import pytest

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from casemill.release.replay import sets
from casemill.release.replay.limit import within
from casemill.release.replay.tables.manifest import cases_of
from tests.support.cases import accept_labels, labelled
from tests.support.replay import SAYS_TOMORROW, add_snapshot, engine_file, replayed, results
from tests.support.rows import chat, request_row


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})


def test_more_critical_cases_than_the_limit_are_all_taken():
    assert within(range(10), 2, lambda number: number > 6) == [7, 8, 9]


def test_a_limit_keeps_critical_and_safety_cases_and_every_format_says_how_many_ran(
    casemill, tmp_path, monkeypatch
):
    tiers = {"c3": "critical", "c17": "safety", "c31": "critical"}
    add_snapshot(casemill, {f"c{i}": SAYS_TOMORROW for i in range(39)}, tiers=tiers)
    files = [tmp_path / f"report.{suffix}" for suffix in ("json", "html", "md", "xml")]
    with scripted_engine(lambda request: "It ships tomorrow.") as engine:
        (tmp_path / "engine.yaml").write_text(json.dumps(engine_file(engine)))
        options = ["--candidate", tmp_path / "engine.yaml", *(f"--out={file}" for file in files)]
        printed = casemill.cli("replay", "snap", "--limit", 9, *options)
        # As format 1 chose: blind to tiers, and with no count of the rest.
        monkeypatch.setattr(sets, "within", lambda cases, *_: [c for c in cases if not c.critical][:9])
        monkeypatch.setattr(sets, "BEYOND_LIMIT", "uncounted")
        old = replayed(casemill.api, engine_file(engine), set="snap", limit=9, policy={"margin": 0.5})

    texts = [printed.err, printed.out, *(file.read_text() for file in files)]
    assert all("9 of 39 cases" in text for text in texts)
    report = json.loads(texts[2])
    assert (report["selection"], report["coverage"]) == ({"taken": 9, "of": 39}, pytest.approx(9 / 39))
    assert report["evidence_level"] != "strong"
    assert tiers.keys() < {case.case_id for case in cases_of(casemill.store, report["source"]["run_id"])}

    report = casemill.api.post("/v1/reports", {"run_id": old["run_id"]})
    assert (report["verdict"], report["selection"]) == ("INCOMPLETE", {"taken": 9, "of": 39})
    assert "left out 3 critical cases" in str(report["rules"])


def test_a_limit_on_samples_keeps_the_critical_ones_and_a_draw_counts_the_rest(casemill):
    critical = {"label": "fail", "critical": True, "checks": SAYS_TOMORROW}
    accept_labels(
        casemill, *(labelled(f"r{i}", chat(f"Order {i}?"), **(critical if i < 2 else {})) for i in range(20))
    )
    casemill.commit([request_row(f"r{i}") for i in range(20)])
    with scripted_engine(lambda request: "It ships tomorrow.") as engine:
        run = replayed(casemill.api, engine_file(engine), limit=3)
        draw = casemill.api.post(
            "/v1/runs/plan", {"set": "traffic", "candidate": engine_file(engine), "limit": 3}
        )
    assert {"r0", "r1"} < {row["request_id"] for row in results(casemill.api, run)}
    assert casemill.api.post("/v1/reports", {"run_id": run["run_id"]})["selection"] == {"taken": 3, "of": 20}
    assert draw["left_out"] == {"not drawn": 17}
