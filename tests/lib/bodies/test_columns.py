"""The one reader of rows behind `run`, `corpus add` and `cases import`."""

import json

import pytest
from pydantic import ValidationError

from casemill.cli.documents import DocumentFile
from casemill.lib.bodies.columns import Columns, kind_of
from casemill.lib.bodies.logged import folded
from casemill.review.curation.written import WrittenCase

ASKED = [{"role": "user", "content": "Name a pasta."}]
FORMS = {
    "query": {"Query": "Name a pasta."},
    "question": {"question": "Name a pasta.", "answer": "Penne."},
    "alpaca": {"instruction": "Name a pasta.", "input": "", "output": "Penne."},
    "sharegpt": {"conversations": [{"from": "human", "value": "Name a pasta."}]},
    "logged body": {"request": {"model": "small", "messages": ASKED}, "timestamp": "2026-01-01"},
    "python literal": {"input": str(ASKED)},
}


@pytest.mark.parametrize("form", FORMS)
def test_cases_and_corpora_read_the_columns_that_run_reads(form, tmp_path):
    case = WrittenCase.model_validate(FORMS[form])
    (tmp_path / "rows.jsonl").write_text(json.dumps(FORMS[form]))
    ((document,),) = DocumentFile(tmp_path / "rows.jsonl", None).batches(10)
    assert [case.input or case.messages[0].content] == list(document.turns) == ["Name a pasta."]


@pytest.mark.parametrize("more", [{"requird": "x"}, {"question": "Why?"}, {"messages": ASKED}])
def test_a_case_with_a_column_that_would_be_lost_is_refused(more):
    with pytest.raises(ValidationError):
        WrittenCase.model_validate({"input": "Name a pasta."} | more)


def test_alpaca_s_input_follows_its_instruction():
    row = {"instruction": "Translate.", "input": "Ciao"}
    assert Columns({}).record(row)["prompt"] == WrittenCase.model_validate(row).input == "Translate.\n\nCiao"


@pytest.mark.parametrize(
    "cell", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#¡VALOR!", "#ДЕЛ/0!", "#NV", "Err:502"]
)
def test_an_error_cell_costs_its_value_and_not_the_row(cell):
    columns = Columns({})
    assert columns.record({"prompt": cell, "latency_ms": cell, "cost": cell}) == {"prompt": cell}
    assert set(columns.unused) == {"error cells in latency_ms", "error cells in cost"}


def test_cost_and_other_token_columns_are_read():
    row = {
        "input_tokens": "100",
        "output_tokens": "10",
        "cache_read_input_tokens": "900",
        "Total Cost": "$0.25",
    }
    fields = folded(Columns({}).record(row | {"max_tokens": "50"}))
    assert fields == {"input_tokens": 1000, "output_tokens": 10, "cached_tokens": 900, "cost_usd": 0.25}


def test_columns_that_add_nothing_leave_the_record_and_so_its_id_as_it_was():
    row = {"prompt": "Hi", "input_tokens": "3"}
    more = {"cache_read_tokens": "0", "total_tokens": "5", "comment": "ok", "category": "a", "stars": "4"}
    assert Columns({}).record(row | more) == row


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {"id": "own", "Trace ID": "t", "rating": "up"},
            {"trace_id": "t", "type": "rating", "value": "up"},
        ),
        ({"run_id": "r", "stars": "4"}, {"run_id": "r", "stars": "4"}),
        ({"session_id": "s", "comment": "Slow"}, {"session_id": "s", "comment": "Slow"}),
        (
            {"span_id": "s", "name": "tone", "score": "0.5"},
            {"span_id": "s", "type": "tone", "value": "0.5"},
        ),
    ],
)
def test_a_row_with_a_target_and_a_signal_is_feedback(row, expected):
    record = Columns({}).record(row)
    assert (kind_of(record), record) == ("feedback", expected)


def test_a_data_set_with_a_category_and_unknown_columns_is_not_feedback():
    columns = Columns({})
    record = columns.record({"id": "7", "utterance": "Where is it?", "category": "shipping"})
    assert (kind_of(record), list(columns.unused)) == ("request", ["utterance", "category"])
