import pytest

from casemill.cli.case_files import read_cases
from casemill.lib.errors import BadInput
from casemill.review.curation import checks
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.checks import Expectation
from tests.support.rows import chat

SHIPS, REFUND = ({"type": "phrase", "text": text} for text in ("ships", "refund"))


@pytest.mark.parametrize(
    ("passed", "reference", "required", "outcome"),
    [
        (True, None, [SHIPS], "passed"),
        (True, None, [REFUND], "failed"),
        (False, None, [REFUND], "not_checked"),
        (False, None, [SHIPS], "review"),
        (False, None, [{"type": "agreement", "aspect": "content"}], "failed"),
        (False, "A refund is due.", [REFUND, {"type": "tool_call", "name": "refund"}], "passed"),
        (False, "Nothing is due.", [REFUND], "failed"),
        (False, "A refund is due.", [{"type": "rubric", "text": "Is kind"}], "review"),
        (False, None, [], "could_not_run"),
    ],
)
def test_good_answers_must_pass_the_checks_and_the_failed_one_must_not(passed, reference, required, outcome):
    case = CaseRow.model_construct(
        conversation=chat(answer="It ships tomorrow."),
        expectation=Expectation(required=required),
        reference=reference,
        recording_passed=passed,
        sample_id="",
    )
    assert checks.reference(case).outcome == outcome


@pytest.mark.parametrize(
    ("name", "doubted"),
    [("isue_credit", True), ("Issue_Credit", True), ("issue_credit", False), ("close", False)],
)
def test_a_check_that_misspells_a_tool_is_doubted(name, doubted):
    tools = ({"type": "function", "function": {"name": "issue_credit"}},)
    case = CaseRow.model_construct(
        conversation=chat().model_copy(update={"tools": tools}),
        expectation=Expectation(forbidden=[{"type": "tool_call", "name": name}]),
        reference=None,
        recording_passed=True,
    )
    assert checks.reference(case).outcome == ("review" if doubted else "passed")


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "cases.yml").write_text(text, encoding)
    return list(read_cases(tmp_path / "cases.yml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_keeps_words_and_codes_as_typed(tmp_path, encoding):
    rows = read(
        tmp_path, "cases:\n- {input: No, id: 007, at: 12:30, n: 2, granted: True}\n---\ninput: 好\n", encoding
    )
    assert [row[:2] for row in rows] == [
        (2, {"input": "No", "id": "007", "at": "12:30", "n": 2, "granted": True}),
        (4, {"input": "好"}),
    ]


def test_yaml_that_would_lose_a_key_or_never_end_is_refused_by_row(tmp_path):
    rows = read(tmp_path, "- {input: a, input: b}\n- &loop {input: *loop}\n- {input: c}\n")
    assert [hasattr(row, "reason") for row in rows] == [True, True, False]
    with pytest.raises(BadInput, match=r"cases\.yml:2: not valid YAML"):
        read(tmp_path, "- input: a\n- input: b: c\n")
