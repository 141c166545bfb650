"""`casemill run --dry-run`, and what the summary says of rows that gave nothing."""

import json
from unittest import mock

from tests.support.harness import run_cli
from tests.support.otlp import chat, export, span

ROWS = [
    {"id": "a", "question": "Write to ann@example.org", "answer": "Done.", "cost": 0.5, "mood": "calm"},
    {"id": "b", "question": "When?", "timestamp": "never"},
    {"request_id": "a", "type": "rating", "value": 1, "comment": "Tell ann@example.org"},
]


def written(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def test_a_dry_run_shows_redacted_rows_and_makes_no_data_folder(tmp_path):
    folder = tmp_path / "data"
    done = run_cli(
        "run", written(tmp_path / "a.jsonl", ROWS), "--dry-run", env={"CASEMILL_DATA_DIR": str(folder)}
    )
    assert (done.code, folder.exists(), "ann@" in done.out) == (0, False, False)
    for part in (
        "Request a of",
        "$0.50",
        "Write to",
        "on a: rating 1",
        "a.jsonl:2:",
        "prompt=question",
        "mood",
    ):
        assert part in done.out


def test_a_dry_run_joins_spans_across_files_and_says_if_more_may_follow(casemill, tmp_path):
    calls = written(tmp_path / "calls.jsonl", [export(span(n, chat(), parent=9, start=n)) for n in (1, 2)])
    root = written(tmp_path / "root.jsonl", [export(span(9, {"session.id": "s"}, seconds=7))])
    before = casemill.everything_stored()
    (request,) = casemill.cli("run", calls, root, "--dry-run", "--json").rows[0]["requests"]
    assert (request["model_calls"], request["latency_ms"], request["may_be_incomplete"]) == (2, 7000, False)
    assert request["messages"][-1] == {"role": "assistant", "content": "It ships tomorrow."}
    with mock.patch("casemill.cli.dry_run._ROWS", 1):
        assert "may be incomplete" in casemill.cli("run", calls, "--dry-run").out
    assert casemill.cli("run", root, "--dry-run").code == 2
    assert casemill.everything_stored() == before

    nothing = casemill.cli("run", root)
    assert (nothing.code, "1 no_model_call" in nothing.out) == (2, True)
    assert "$0.50 for 1 of 1 requests (100%)" in casemill.cli("run", written(tmp_path / "a.jsonl", ROWS)).out
