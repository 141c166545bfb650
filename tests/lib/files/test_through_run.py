import pytest

from tests.support.rows import request_row


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_exported_list_of_requests_can_be_imported(casemill, tmp_path, suffix):
    facts = {"prompt_version": "-v2", "latency_ms": 1.125, "input_tokens": 1200, "error": "Timeout"}
    casemill.commit([request_row("r1", tools=("get_order",), started_at=casemill.clock(), **facts)])
    path = tmp_path / f"list.{suffix}"
    assert casemill.cli("requests", "list", "-o", path).code == 0
    printed = casemill.cli("run", path, "--app", "copy", "--map", "app=")
    assert printed.code == 0, printed.err
    [copy] = casemill.cli("requests", "list", "--app", "copy", "--json").rows
    assert {name: copy[name] for name in facts} == facts


def test_a_piped_file_shows_its_decimal_mark_too(casemill):
    assert casemill.cli("run", "-", stdin="id;prompt;latency_ms\na;Hello;1.500\nb;Hi;85,5\n").code == 0
    rows = casemill.cli("requests", "list", "--json").rows
    assert {row["request_id"]: row["latency_ms"] for row in rows} == {"a": 1500, "b": 85.5}
