"""`casemill run` and `casemill requests list`."""

import gzip
import json

import pyarrow as pa
from pyarrow import parquet

from tests.support.otlp import CAPTURES


def conversation(number, **fields):
    messages = [
        {"role": "user", "content": f"Where is order {number}? Write to mia.li{number}@example.com."},
        {"role": "assistant", "content": "It ships tomorrow."},
    ]
    return {"id": f"r-{number}", "model": "small", "messages": messages} | fields


def written(path, rows):
    path.write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
    return path


def listed(casemill, *options):
    return {row["request_id"]: row for row in casemill.cli("requests", "list", "--json", *options).rows}


def test_an_import_is_redacted_and_sampled_and_a_second_one_changes_nothing(casemill, tmp_path):
    path = written(tmp_path / "day.jsonl", [conversation(n, reward=n % 2) for n in range(6)])
    run = ("run", path, "--map", "feedback.task_success=reward", "--json")

    def visible():
        commands = (("requests", "list"), ("samples", "list"), ("drift",))
        return [casemill.cli(*each, "--json").rows for each in commands], casemill.store.query(
            "SELECT * FROM data_faults"
        )

    (first,), before = casemill.cli(*run).rows, visible()
    assert (first["new_requests"], first["new_feedback"], first["samples"]) == (6, 6, 6)
    assert len(first["strata"]) > 1
    assert first["removed"] == {"EMAIL_ADDRESS": 6}
    assert listed(casemill)["r-3"]["feedback"] == {"task_success": 1.0}
    assert "@example.com" not in casemill.everything_stored()

    casemill.clock.advance(hours=3)
    (second,) = casemill.cli(*run).rows
    assert (second["repeated"], second["new_requests"], second["new_feedback"]) == (6, 0, 0)
    assert visible() == before


def test_broken_and_conflicting_lines_are_named_and_the_rest_loads(casemill, tmp_path):
    rows = [conversation(1), '{"id": "SECRET', "", conversation(2, timestamp="SECRET")]
    rows += [conversation(1, model="SECRET", feedback={"rating": 0}), conversation(3)]
    path = written(tmp_path / "day.jsonl", rows)
    printed = casemill.cli("run", path)
    assert printed.code == 0
    assert [line.split(": ")[0] for line in sorted(printed.err.splitlines()[:-1])] == [
        f"{path}:{n}" for n in (2, 4, 5)
    ]
    assert "5 read, 2 broken, 1 in conflict" in printed.out
    assert ("casemill serve" in printed.out, "casemill drift" in printed.out) == (True, False)
    assert "SECRET" not in printed.out + printed.err + casemill.everything_stored()
    assert {id_: (row["model"], row["feedback"]) for id_, row in listed(casemill).items()} == {
        "r-1": ("small", {}),
        "r-3": ("small", {}),
    }


def test_every_format_loads_and_feedback_may_come_first(casemill, tmp_path):
    (tmp_path / "votes.csv").write_text("Request ID;Type;Value\nq-1;rating;0,5\nnobody;rating;1\n")
    (tmp_path / "sizes.csv.gz").write_bytes(gzip.compress(b"ContextTokens,GeneratedTokens\n374,44\n374,44\n"))
    parquet.write_table(
        pa.table({"id": ["q-1"], "text": ["Where is my card?"]}), tmp_path / "queries.parquet"
    )
    exports = [
        json.loads(path.read_bytes()) for path in sorted(CAPTURES.glob("otel-v2-log-events/agent*.json"))
    ]
    files = [tmp_path / name for name in ("votes.csv", "sizes.csv.gz", "queries.parquet")]
    files += [written(tmp_path / "collector.json", exports), "-"]
    (summary,) = casemill.cli(
        "run", *files, "--app", "bank", "--json", stdin=json.dumps(conversation(1))
    ).rows
    assert (summary["requests"], summary["broken"], summary["unmatched_feedback"]) == (5, 0, 1)
    in_bank = listed(casemill, "--app", "bank")
    assert in_bank.pop("q-1")["feedback"] == {"rating": 0.5}
    assert sorted(row["unreplayable"] for row in in_bank.values()) == ["", "no_content", "no_content"]
    assert list(listed(casemill, "--id", "q-1")) == ["q-1"]
    assert len(listed(casemill, "--limit", "2")) == 2
    assert "374" in casemill.cli("requests", "list").out


def test_a_mistake_in_the_command_loads_nothing(casemill, tmp_path):
    path = written(tmp_path / "day.jsonl", [conversation(1, reward=1)])
    mistakes = {
        "rewad, which no row has. Unused columns: reward": (path, "--map", "feedback.task_success=rewad"),
        "No such file": (path, tmp_path / "missing.jsonl"),
        "Use --map FIELD=COLUMN for: frage": (written(tmp_path / "other.jsonl", [{"frage": "Wo?"}]),),
        "no rows": (written(tmp_path / "empty.jsonl", []),),
    }
    for cause, arguments in mistakes.items():
        printed = casemill.cli("run", *arguments)
        assert (printed.code, cause in printed.err) == (2, True), printed.err
    assert listed(casemill) == {}


def test_one_plain_date_settles_the_order_for_its_file(casemill, tmp_path):
    dated = [{"id": f"r-{day}", "date": f"{day}/03/2026", "input_tokens": 5} for day in ("02", "14")]
    unclear = casemill.cli("run", written(tmp_path / "one.jsonl", dated[:1]))
    assert (unclear.code, "--dates" in unclear.err) == (2, True)
    assert casemill.cli("run", written(tmp_path / "both.jsonl", dated)).err == ""
    assert list(listed(casemill, "--since", "2026-03-01", "--until", "2026-03-03")) == ["r-02"]


def test_a_file_that_is_cut_short_gives_the_rows_before(casemill, tmp_path):
    rows = "".join(json.dumps({"input_tokens": n, "note": "x" * 1000}) + "\n" for n in range(50))
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(rows.encode(), 0)[:-5000])
    printed = casemill.cli("run", tmp_path / "cut.jsonl.gz", "--json")
    assert "cut short" in printed.err
    assert 30 < printed.rows[0]["requests"] < 50


def test_a_token_that_may_only_send_can_import(casemill, tmp_path):
    path = written(tmp_path / "sizes.jsonl", [{"input_tokens": 5}])
    printed = casemill.cli("run", path, token=casemill.token_for("nightly", "ingest"))
    assert (printed.code, "1 new" in printed.out, "Samples" in printed.out) == (0, True, False)
