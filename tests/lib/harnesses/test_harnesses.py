"""Other harnesses' files.

Those in `written/` came from promptfoo 0.121, Inspect AI 0.3.299, lm-evaluation-harness 0.4.13, pytest 9.2,
jest-junit and surefire 3.5, on invented cases and mock models. Paths, stack traces and events were taken out.
"""

import json
import re
import shutil
import tracemalloc
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest

from casemill.cli.results import read_results
from casemill.lib.errors import BadInput
from casemill.lib.harnesses.inspect_logs import MOST_BYTES

WRITTEN = Path(__file__).with_name("written")
[ANSWERS], [CHOICES] = (WRITTEN.glob(f"lm_eval/*{task}*") for task in ("answer", "choice"))


def read(*sources, **options):
    return read_results([str(WRITTEN / each) for each in sources], **options)


def states(*sources, of=None, **options):
    """Each case's attempts, by the last word of its name."""
    results, found = read(*sources, **options), defaultdict(list)
    for record in sorted(results.records, key=lambda each: each.attempt):
        if record.config == (of or results.candidate):
            found[re.split(r"::|[/ ]", record.case_id.partition(" #")[0])[-1]].append(record.state)
    return {case: " ".join(attempts) for case, attempts in found.items()}


def test_promptfoo_has_repeats_errors_and_tests_that_check_nothing():
    assert states("promptfoo.json", candidate="new") == {
        "refund": "passed passed",
        "parcel": "failed failed",
        "outage": "infra_failed infra_failed",
        "unchecked": "invalid invalid",
    }
    records = read("promptfoo.json", candidate="new", pairs=["slices.area=testCase.metadata.area"]).records
    assert {(r.config, r.cost) for r in records if r.slices == ("area=refunds",)} == {
        ("old", None),
        ("new", 0.002),
    }


def test_promptfoos_prompts_are_configurations_and_a_broken_grader_fails_nobody():
    found = {(r.config, r.state) for r in read("promptfoo.jsonl", candidate="kind").records}
    broken = {(name, "evaluator_failed") for name in ("prompt-1", "kind")}
    assert found == {("prompt-1", "failed"), ("kind", "passed"), *broken}


def test_inspects_epochs_are_attempts_and_partial_credit_is_no_pass():
    assert states("inspect.eval") == {
        "refund": "passed passed",
        "parcel": "passed failed",
        "address": "failed failed",
        "outage": "infra_failed infra_failed",
    }
    assert states("inspect.eval", pass_at=0.5)["address"] == "passed passed"
    by_scorer = [states("inspect.json", pairs=[f"passed={name}"]) for name in ("graded", "scores.includes")]
    assert [(each["address"], each["outage"]) for each in by_scorer] == [
        ("failed", "infra_failed"),
        ("passed", "infra_failed"),
    ]


def test_samples_that_a_cancelled_inspect_log_lacks_or_left_unscored_are_missing(tmp_path):
    log = json.loads((WRITTEN / "inspect.json").read_text())
    log["samples"][0]["scores"]["graded"]["value"] = float("nan")
    (path := tmp_path / "log.json").write_text(
        json.dumps(log | {"status": "cancelled", "samples": log["samples"][:1]}, indent=2)
    )
    skipped = dict.fromkeys(("refund", "parcel", "outage"), "skipped")
    assert states(path, pairs=["passed=graded"]) == skipped | {"address": "evaluator_failed"}


def test_lm_eval_has_a_score_for_each_metric_and_filter():
    assert states(ANSWERS, pairs=["passed=exact_match,loose"]) == {
        "0": "passed",
        "1": "failed",
        "2": "passed",
    }
    passes = [
        [*states(CHOICES, pairs=[f"passed={name}"]).values()].count("passed") for name in ("acc", "acc_norm")
    ]
    assert passes == [2, 1], "as the harness's own table says"


def test_junits_skips_errors_and_todos_are_no_passes():
    assert states("pytest.xml") == {
        "test_refund": "passed",
        "test_parcel[en]": "passed",
        "test_parcel[zh]": "failed",
        "test_outage": "infra_failed",
        "test_address": "failed",
        "test_invoice": "skipped",
        "test_coupon": "skipped",
    }
    assert [(r.critical, r.slices) for r in read("pytest.xml").records[:2]] == [
        (True, ("refunds",)),
        (False, ()),
    ]
    common = {"refund": "passed", "parcel": "failed", "invoice": "skipped"}
    assert states("jest.xml") == common | {"coupon": "skipped"}
    assert states("surefire") == common | {"address": "failed passed", "outage": "infra_failed"}


def test_one_junit_file_may_hold_both_sides_and_a_suite_that_broke(tmp_path):
    (path := tmp_path / "both.xml").write_text(
        f'<testsuites><testsuite name="old"><testcase name="a"/><testcase name="{"long" * 99}"/></testsuite>'
        '<testsuite name="new" errors="1"><testcase name="a" status="notrun"/></testsuite></testsuites>',
        "utf-16",
    )
    options = {"pairs": ["config=suite", "case_id=name"], "candidate": "new"}
    assert states(path, **options) == {"a": "skipped", "new": "infra_failed"}
    assert [*states(path, of="old", **options).values()] == ["passed", "passed"]


def test_a_side_is_named_by_its_file_its_folder_or_a_prefix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "old.xml", "new.xml", "v1/log.eval", "v2/log.eval":
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(WRITTEN / ("pytest.xml" if name.endswith("xml") else "inspect.eval"), name)
    for sources, baseline, candidate in (
        (["new.xml", "old.xml"], "old", "new"),
        (["old.xml", "new.xml"], "old.xml", "./new.xml"),
        (["v1/log.eval", "v2"], "v1", "v2"),
        (["a=v1", "b=v2"], "a", "b"),
    ):
        assert {r.config for r in read_results(sources, baseline, candidate).records} == {baseline, candidate}
    assert read_results(["old.xml", "new.xml"], "old").candidate == "new"
    assert {record.config for record in read_results(["old.xml"], None, "v9").records} == {"v9"}
    with pytest.raises(BadInput, match="both hold the same cases for mockllm/model"):
        read_results(["v1", "v2"])
    with pytest.raises(BadInput, match="several configurations, so it takes no name: new, old"):
        read_results([f"a={WRITTEN}/promptfoo.json"])


def test_a_tables_columns_can_be_mapped_and_its_scores_cut(tmp_path):
    (path := tmp_path / "r.csv").write_text(
        "Test;Model;Score;Status;Lang\n1;a;0,9;draft;zh\n2;a;0,4;final;en\n3;a;;final;en\n"
    )
    pairs = ["case_id=test", "config=Model", "passed=score", "status=", "slices.lang=lang"]
    records = read(path, pairs=pairs, pass_at=0.8).records
    assert [(r.state, *r.slices) for r in records] == [
        ("passed", "lang=zh"),
        ("failed", "lang=en"),
        ("skipped", "lang=en"),
    ]
    with pytest.raises(BadInput, match="from: test, model, score"):
        read(path)


@pytest.mark.parametrize(
    ("source", "options", "complaint"),
    [
        ("promptfoo.json", {}, "The results have: new, old"),
        ("inspect.json", {}, "--map passed=NAME, from: graded, includes"),
        (ANSWERS, {}, "from: exact_match,strict, exact_match,loose"),
        (CHOICES, {"pairs": ["passed=f1"]}, "from: acc, acc_norm"),
        ("promptfoo.json", {"pairs": ["group_id=testCase.vras"]}, "testCase.vars"),
        ("inspect.eval", {"pairs": ["passed=f1"]}, "column f1, which no result has. They have: graded"),
        (CHOICES, {"pairs": ["outcome=acc"]}, "slices.NAME or one of: case_id"),
        (CHOICES, {"pairs": ["passed=doc_id"]}, "document 3: its score is neither 0 nor 1"),
        ("lm_eval", {"pairs": ["passed=acc"]}, "from: exact_match,strict"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_choices(source, options, complaint):
    with pytest.raises(BadInput, match=complaint):
        read(source, **options)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"<testsuite><testcase name='a'/>", "not valid XML"),
        (b"<html></html>", "not a JUnit report"),
        (b"<testsuites/>", "holds no results"),
        (b"<!DOCTYPE a [<!ENTITY a 'b'>]><testsuite/>", "entities"),
        (b"<testsuite>" * 100_000, "levels deep"),
        (b'{"results": {}, "configs": {}, "versions": {}}', "--log_samples"),
        ((WRITTEN / "inspect.eval").read_bytes()[:3000], "cut short"),
        ((WRITTEN / "promptfoo.jsonl").read_bytes()[:3000], "line 2: not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gives_no_verdict(tmp_path, content, complaint):
    (path := tmp_path / "results").write_bytes(content)
    with pytest.raises(BadInput, match=complaint):
        read(path)


def test_an_archive_that_unpacks_too_far_is_refused_unread(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", bytes(MOST_BYTES + 1))
    tracemalloc.start()
    with pytest.raises(BadInput, match="larger than 128 MiB"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
