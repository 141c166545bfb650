"""`casemill gate --results`, its formats and its API."""

import csv
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
import yaml

from casemill.lib.errors import Forbidden
from tests.support.harness import run_cli
from tests.support.results import THREE_FLOORS, pairs, three_configurations

SIDES = ("--baseline", "old", "--candidate", "new")


@pytest.fixture
def gate(casemill, tmp_path):
    def run(rows, *arguments, **policy):
        results = tmp_path / "results.jsonl"
        results.write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
        (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
        return casemill.cli("gate", "--results", results, "--policy", tmp_path / "policy.yaml", *arguments)

    return run


def test_each_verdict_has_its_exit_code(gate):
    examples = pairs(320), pairs(200, loss=20), pairs(100, 2, 5), pairs(100, status="timeout")
    printed = [gate(rows, *SIDES, "--json") for rows in examples]
    assert [(each.code, each.rows[0]["verdict"]) for each in printed] == [
        (0, "PASS"),
        (1, "FAIL"),
        (3, "INCONCLUSIVE"),
        (4, "INCOMPLETE"),
    ]
    expected = {"n": 100, "gain": 2, "loss": 5, "low": -0.095112857, "high": 0.027483214}
    assert {key: printed[2].rows[0]["paired"][key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_only_the_third_configuration_passes_and_its_thin_slice_is_named(gate):
    printed = [gate(three_configurations(), "--candidate", name, **THREE_FLOORS) for name in "ABC"]
    assert [each.code for each in printed] == [1, 1, 0]
    assert (
        "6 of 7 passed (85.71%); the policy needs 85%. That is too few cases to say much." in printed[2].out
    )


def test_a_reports_cases_come_worst_first(gate, casemill):
    rows = (
        pairs(9, gain=1, loss=1) + pairs(1, prefix="t", status="timeout") + pairs(1, 0, 1, "x", critical=True)
    )
    [report] = gate(rows, *SIDES, "--json").rows
    listed = casemill.cli("report", "cases", report["report_id"], "--json").rows
    assert [(row["case_id"], row["kind"]) for row in listed] == [
        ("x0", "critical"),
        ("c1", "loss"),
        ("c0", "gain"),
        ("t0", "not graded"),
    ]


def test_the_hash_can_be_checked_and_does_not_depend_on_the_files_form(gate, casemill, tmp_path):
    rows = pairs(100, 2, 5, slices="zh")
    [report] = gate(rows, *SIDES, "--json").rows
    body = {key: report[key] for key in report.keys() - {"report_id", "report_hash", "standing"}}
    canonical = json.dumps(body, sort_keys=True, separators=(",", ":"))
    assert hashlib.sha256(canonical.encode()).hexdigest() == report["report_hash"]

    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["Case ID", "Config", "Passed", "Slices"])
        writer.writerows([r["case_id"], r["config"], str(r["passed"]).upper(), "zh"] for r in reversed(rows))
    casemill.clock.advance(days=1)
    assert casemill.cli("gate", "--results", tmp_path / "saved.csv", *SIDES, "--json").rows == [report]
    assert len(casemill.cli("report", "list", "--json").rows) == 1


def test_bad_input_exits_with_two_and_judges_nothing(gate, casemill):
    good = "\n".join(map(json.dumps, pairs(100)))
    for printed, complaint in (
        (gate(good + '\n{"case_id": "secret', *SIDES), "line 201"),
        (gate(good, *SIDES, marging=0.1), "did you mean margin"),
        (gate(good, "--baseline", "old", "--candidate", "nwe"), "only new, old"),
        (gate(good, "--candidate", "new", margin=0.02, min_pass_rate=0.5), "needs a baseline"),
        (gate(good, "--candidate", "new"), "set min_pass_rate"),
        (gate(good, *SIDES, "--out", "report.pdf"), ".html"),
        (gate("", *SIDES), "no results"),
        (casemill.cli("gate", "run_unknown"), "No run"),
        (casemill.cli("gate"), "either"),
    ):
        assert (printed.code, printed.out) == (2, "")
        assert complaint in printed.err
        assert "secret" not in printed.err
    assert casemill.cli("report", "list", "--json").rows == []


def save_all(tmp_path):
    return [part for kind in ("html", "json", "md", "xml") for part in ("--out", tmp_path / f"out/r.{kind}")]


def test_two_files_of_another_harness_get_a_verdict_from_the_command(casemill, tmp_path):
    for name, failures in ("old", 0), ("new", 20):
        tests = (f'<testcase name="t{i}">{"<failure/>" * (i < failures)}</testcase>' for i in range(100))
        (tmp_path / f"{name}.xml").write_text(f"<testsuite>{''.join(tests)}</testsuite>")
    files = "--results", tmp_path / "old.xml", "--results", tmp_path / "new.xml"
    judged = casemill.cli("gate", *files, *SIDES, "--map", "slices.test=", "--json")
    assert (judged.code, judged.rows[0]["paired"]["loss"]) == (1, 20)


def test_names_stay_text_in_every_format(gate, tmp_path):
    name = "<script>a|b\x01 [x](y)"
    assert (
        gate(pairs(100, loss=20, slices=[name]), *SIDES, *save_all(tmp_path), min_slice_pass_rate=0.5).code
        == 1
    )
    html, markdown = ((tmp_path / f"out/r.{kind}").read_text() for kind in ("html", "md"))
    assert "<script" not in html
    assert "&lt;script&gt;a|b" in html
    assert not any(link in html for link in ("href=", "src=", "url("))
    assert "\\<script\\>a\\|b" in markdown
    suite = ElementTree.parse(tmp_path / "out/r.xml").find("testsuite")
    failed = [test.get("name") for test in suite.iter("testcase") if test.find("failure") is not None]
    assert (failed, suite.get("failures")) == (["Non-inferiority", "Slice regressions"], "2")


def test_a_blind_report_names_no_configuration_until_sign_off(gate, casemill, tmp_path):
    rows = [row | {"config": f"secret-{row['config']}"} for row in pairs(100, loss=1)]
    sides = "--baseline", "secret-old", "--candidate", "secret-new"
    printed = gate(rows, *sides, *save_all(tmp_path), blind=True)
    [listed] = casemill.cli("report", "list", "--json").rows
    pages = [casemill.http.get(path).text for path in ("/reports", f"/reports/{listed['report_id']}")]
    files = [path.read_text() for path in (tmp_path / "out").iterdir()]
    assert [text for text in (printed.out, str(listed), *pages, *files) if "secret" in text] == []
    assert all("blind" in text for text in (printed.out, *pages, *files))

    with pytest.raises(Forbidden):
        casemill.as_role("viewer").post(f"/v1/reports/{listed['report_id']}/sign-off")
    token = casemill.token_for("owner", "release")
    [signed] = casemill.cli("report", "sign-off", listed["report_hash"], "--json", token=token).rows
    assert signed["configurations"]["candidate"] == "secret-new"
    assert (signed["report_hash"], signed["standing"]["signed_off_by"]) == (listed["report_hash"], "owner")


def test_personal_data_in_ids_and_slices_is_not_stored(gate, casemill):
    slices = ["owner=mia.li@example.com"]
    rows = pairs(100, prefix="mia.li@example.com/", slices=slices)
    assert gate(rows, *SIDES, slice_floors={slices[0]: 0.9}).code == 0
    assert "mia.li" not in casemill.everything_stored()


def test_an_idempotency_key_answers_one_request_only(casemill):
    def post(loss, client=casemill.http):
        body = {"results": pairs(100, loss=loss), "baseline": "old", "candidate": "new"}
        return client.post("/v1/reports", json=body, headers={"Idempotency-Key": "rollout-7"})

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(post, range(4)))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
    winner = next(loss for loss, reply in enumerate(replies) if reply.is_success)
    assert post(winner).json() == replies[winner].json()
    assert post(9, casemill.client(casemill.token_for("another", "release"))).is_success


def test_a_report_that_was_tampered_with_is_refused(gate, casemill):
    [report] = gate(pairs(100, loss=30), *SIDES, "--json").rows
    casemill.store.execute(
        "ALTER TABLE reports UPDATE verdict = 'PASS', body = replaceAll(body, 'FAIL', 'PASS') WHERE 1 "
        "SETTINGS mutations_sync = 1"
    )
    assert "no longer matches its hash" in casemill.cli("report", "show", report["report_id"]).err


def test_planning_needs_no_server():
    [plan] = run_cli("plan", "--cases", 120, "--json").rows
    assert plan["fewest_cases"] == 73 < plan["cases_needed"]
    assert plan["detectable_effect"] > 0.05
