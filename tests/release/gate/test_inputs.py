import pytest
from pydantic import ValidationError

from casemill.cli.results import read_results
from casemill.lib.errors import BadInput
from casemill.replaying.policy_file import read_policy
from casemill_contracts.policy import Policy
from casemill_contracts.results import ResultRecord

ROW = {"case_id": "7", "config": "new", "passed": True}


def test_a_spreadsheets_row_reads_like_a_clean_one():
    saved = {
        "Case ID": 7.0,
        " CONFIG": "new ",
        "Passed": "TRUE",
        "Status": "",
        "Critical": "no",
        "Notes": "x",
    }
    assert ResultRecord.model_validate(saved) == ResultRecord.model_validate(ROW)


@pytest.mark.parametrize(
    "slices",
    [
        ["lang=zh", "tier=1"],
        {"lang": "zh", "tier": 1, "tool": None},
        '{"lang": "zh", "tier": 1}',
        "['lang=zh', 'tier=1']",
        "lang=zh; tier=1;",
    ],
)
def test_slices_are_a_list_a_mapping_or_a_cell(slices):
    assert ResultRecord.model_validate(ROW | {"slices": slices}).slices == ("lang=zh", "tier=1")


@pytest.mark.parametrize(
    ("columns", "state"),
    [
        ({"passed": "FAIL", "status": "ok"}, "failed"),
        ({"passed": "0"}, "failed"),
        ({"passed": ""}, "skipped"),
        ({"passed": None, "status": "Passed"}, "passed"),
        ({"status": "Infra failed"}, "infra_failed"),
    ],
)
def test_status_and_passed_give_one_state(columns, state):
    assert ResultRecord.model_validate(ROW | columns).state == state


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ({"status": "failed"}, "status is failed, but passed is true"),
        ({"status": "flaky"}, "timeout"),
        ({"passed": 0.7}, "boolean"),
        ({"critcal": True}, "close to critical"),
        ({"Passed": False}, "two columns"),
        ({"slices": "[zh"}, "JSON list"),
    ],
)
def test_a_doubtful_row_is_refused(columns, complaint):
    with pytest.raises(ValidationError, match=complaint):
        ResultRecord.model_validate(ROW | columns)


def test_a_results_file_may_have_decimal_commas_and_marked_blanks(tmp_path):
    (path := tmp_path / "r.csv").write_text("Case ID;Config;Passed;Cost;Group ID\n1;new;TRUE;0,25;#N/A\n")
    assert read_results([str(path)]).records == [
        ResultRecord(case_id="1", config="new", passed=True, cost=0.25)
    ]


@pytest.mark.parametrize("cells", [("1.200", "85,5"), ("1,200", "85.5")])
def test_other_rows_show_whether_a_mark_is_for_thousands(tmp_path, cells):
    rows = "".join(f"{n};new;TRUE;{cell}\n" for n, cell in enumerate(cells))
    (path := tmp_path / "r.csv").write_text(f"case_id;config;passed;latency_ms\n{rows}")
    assert [each.latency_ms for each in read_results([str(path)]).records] == [1200, 85.5]


def test_a_policy_may_come_from_windows_and_use_percentages(tmp_path):
    (path := tmp_path / "p.yaml").write_bytes("min_pass_rate: 96%\r\nmargin: null\r\n".encode("utf-16"))
    assert read_policy(path) == Policy(margin=None, min_pass_rate=0.96)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("min_pas_rate: 0.9", "did you mean min_pass_rate"),
        ("min_pass_rate: 96", "0.95, or a percentage"),
        ("margin: 0.01\nmargin: 0.5", "line 2: margin is given twice"),
        ("margin:", "margin has no value"),
        ("margin: .nan", "margin"),
        ("max_critical: yes", "give a number"),
        ("margin: [", "not valid YAML"),
        ("", "holds no policy"),
        ("slice_floors:\n  zh: 0.9\n  zh: 0.5", "line 3: zh is given twice"),
        ("slice_floors:\n\tzh: 0.9", "no tabs"),
    ],
)
def test_a_policy_that_could_be_misread_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "p.yaml").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        read_policy(path)
