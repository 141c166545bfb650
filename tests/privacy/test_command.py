import json

import pytest

from casemill.platform.data_lock import hold
from tests.support.harness import run_cli


@pytest.fixture
def redact(tmp_path):
    return lambda *arguments, stdin="": run_cli(
        "redact", *arguments, env={"CASEMILL_DATA_DIR": str(tmp_path)}, stdin=stdin
    )


def test_spans_count_the_code_points_of_the_input(redact):
    (row,) = redact(stdin=json.dumps({"text": "😀\\u4e00 lena%40example.org", "other": "dropped"})).rows
    assert row["spans"] == [{"start": 8, "end": 26, "type": "EMAIL_ADDRESS"}]
    assert list(row) == ["text", "spans"]


def test_placeholders_repeat_between_runs_and_while_the_folder_is_held(redact, tmp_path):
    (file := tmp_path / "rows.csv").write_text("id;Text\n1;lena@example.org\n")
    first = redact(file)
    with hold(tmp_path):
        assert redact("--deep", file).rows == first.rows
    assert first.rows[0]["text"].startswith("<EMAIL_ADDRESS_")


def test_a_broken_line_is_named_without_its_text_and_the_rest_is_printed(redact):
    printed = redact(stdin='{"text": "one"}\n{"text": "lena@\n{"body": "x"}\n{"text": ""}\n')
    assert [row["text"] for row in printed.rows] == ["one", ""]
    assert printed.code == 2
    assert "line 2" in printed.err
    assert "line 3: no `text`" in printed.err
    assert "lena" not in printed.err
