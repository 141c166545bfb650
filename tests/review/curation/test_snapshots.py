import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from pyarrow import parquet

from casemill.admin.erasure import retention
from casemill.lib.errors import Unavailable
from casemill.platform.web.auth import Caller
from casemill.review.curation.tables import sealing, snapshots
from casemill.review.curation.tables.snapshots import SnapshotRow
from casemill.traffic.redaction.public import openings
from casemill_contracts.api.access import Role
from tests.support.cases import (
    EDITED_PUZZLE,
    PUZZLE,
    QUESTIONS,
    REWORDED_PUZZLE,
    accept_labels,
    add_corpus,
    labelled,
    listed,
    write_cases,
    written,
)
from tests.support.rows import chat, request_row


def snapshot(casemill, *arguments):
    printed = casemill.cli("snapshot", *arguments, "--json")
    assert printed.code == 0, printed.err
    return printed.rows[0]


def ids(casemill, name):
    return {member.case_id for member in snapshots.resolve_set(casemill.store, name).members}


def test_the_manifest_counts_what_each_rule_left_out(casemill):
    assert casemill.cli("snapshot", "create", "main").code == 2
    write_cases(
        casemill,
        written("a", QUESTIONS[0]),
        written("b", QUESTIONS[0]),
        written("c", QUESTIONS[1], required=[]),
        written("d", QUESTIONS[2], tier="safety"),
    )
    made = snapshot(casemill, "create", "main", "--tier", "broad")
    assert made["manifest"]["removed"] == {
        "not_selected": 1,
        "rejected: duplicates": 1,
        "in_review: reference": 1,
    }
    assert (made["cases"], made["training_checked"], made["aliases"]) == (1, False, ["main"])
    assert snapshot(casemill, "create", "main", "--tier", "broad")["snapshot_id"] == made["snapshot_id"]
    assert "not checked against training data" in casemill.cli("snapshot", "show", "main").out
    assert casemill.cli("snapshot", "create", "samples").code == 2


def test_a_failure_before_the_commit_leaves_nothing_visible(casemill, monkeypatch):
    write_cases(casemill, written("a", QUESTIONS[0]))
    insert = casemill.store.insert

    def dying(rows):
        rows = list(rows)
        if any(isinstance(row, SnapshotRow) for row in rows):
            raise Unavailable("Killed.")
        insert(rows)

    with monkeypatch.context() as patched:
        patched.setattr(casemill.store, "insert", dying)
        assert casemill.cli("snapshot", "create", "main", "--holdout", "1").code == 5
    assert casemill.cli("snapshot", "list", "--json").rows == []
    assert sealing.sealed(casemill.store) == {}
    assert snapshot(casemill, "create", "main")["cases"] == 1


@pytest.mark.trial
def test_aliases_branch_merge_diff_and_roll_back(casemill):
    write_cases(casemill, written("a", QUESTIONS[0]), written("b", QUESTIONS[1]))
    first = snapshot(casemill, "create", "main")["snapshot_id"]
    casemill.cli("snapshot", "alias", "trial", "main")
    write_cases(casemill, written("a", QUESTIONS[2]), written("c", QUESTIONS[3]))
    second = snapshot(casemill, "create", "trial", "--case", "a", "--case", "c")
    assert second["manifest"]["parents"] == [first]
    changes = casemill.cli("snapshot", "diff", "main", "trial", "--json").rows
    assert [row["change"] for row in changes] == ["edited", "removed", "added"]
    assert snapshot(casemill, "diff", "main", "trial", "--save", "new")["cases"] == 2
    casemill.cli("cases", "retire", "b", "--reason", "no longer offered")
    merged = snapshot(casemill, "merge", "main", "trial", "--into", "main")
    assert merged["manifest"]["removed"] == {"superseded": 1, "retired": 1}
    casemill.cli("snapshot", "alias", "main", "trial")
    backwards = [casemill.cli("snapshot", "rollback", "main").out for _ in range(3)]
    assert backwards == [f"main is {merged['snapshot_id']} again.\n", f"main is {first} again.\n", ""]
    assert ids(casemill, "main") == {"a", "b"}

    def move(target):
        return casemill.api.call("PUT", "/v1/aliases/race", {"snapshot": target})

    with ThreadPoolExecutor(4) as pool:
        moves = list(pool.map(move, [first, second["snapshot_id"], merged["snapshot_id"], "new"]))
    history = casemill.cli("snapshot", "history", "race", "--json").rows
    assert history == sorted(moves, key=lambda each: each["number"])


@pytest.mark.trial
def test_a_holdout_takes_whole_users_and_counts_its_exposure_until_it_is_opened(casemill):
    samples = [labelled(f"r{n}", chat(q), request={"user_id": f"u{n // 2}"}) for n, q in enumerate(QUESTIONS)]
    requests = [request_row(f"r{n}") for n in range(len(QUESTIONS))]
    casemill.commit(requests)
    cases = accept_labels(casemill, *samples)
    made = snapshot(casemill, "create", "main", "--holdout", "0.5")
    held = ids(casemill, "main:holdout")
    listed = openings(Caller("kim", Role.CURATOR, casemill.context), [row.trace_key for row in requests])
    assert len(listed) == len(QUESTIONS) - len(held)  # a list neither shows nor spends the holdout
    sides = [cases[f"r{n}"]["case_id"] in held for n in range(len(QUESTIONS))]
    assert sides[::2] == sides[1::2]
    assert ids(casemill, "main") == {case["case_id"] for case in cases.values()} - held != set()
    assert len(casemill.cli("snapshot", "export", "main").rows) == len(cases) - len(held)
    assert snapshot(casemill, "show", "main")["holdout_views"] == 0

    casemill.cli("snapshot", "export", "main:holdout")
    casemill.cli("cases", "show", min(held))
    for side in True, False:  # the sample shows the same text as its case
        casemill.http.get(f"/samples/{cases[f'r{sides.index(side)}']['sample_id']}").raise_for_status()
    run = sealing.count_run(
        snapshots.resolve_set(casemill.store, "main:holdout"), "run_1", "kim", casemill.clock()
    )
    casemill.commit(run + run)
    health = snapshot(casemill, "health", "main")
    assert (health["holdout"], health["holdout_runs"], health["holdout_views"]) == ("sealed", 1, 3)

    snapshot(casemill, "create", "other")
    assert ids(casemill, "other:holdout") == held
    snapshot(casemill, "open", made["snapshot_id"], "--reason", "debugging")
    assert snapshot(casemill, "show", "other")["holdout"] == "opened"
    snapshot(casemill, "create", "next")
    assert held < ids(casemill, "next")
    assert casemill.cli("snapshot", "create", "again", "--holdout", "0.5").code == 2


def test_a_copy_of_a_holdout_case_is_stopped_without_showing_it(casemill):
    write_cases(casemill, written("held", PUZZLE))
    snapshot(casemill, "create", "main", "--holdout", "1")
    results = write_cases(casemill, written("copy", EDITED_PUZZLE), written("other", REWORDED_PUZZLE))
    assert [each["state"] for each in results] == ["rejected", "in_review"]
    assert [(m["source"], m["passage"]) for m in casemill.api.get("/v1/cases/copy")["matches"]] == [
        ("holdout", None)
    ]


@pytest.mark.trial
def test_a_new_corpus_marks_the_snapshots_that_it_touches(casemill):
    write_cases(
        casemill, written("copied", QUESTIONS[0]), written("reworded", PUZZLE), written("clean", QUESTIONS[1])
    )
    for name in ("copied", "reworded", "clean"):
        snapshot(casemill, "create", name, "--case", name)
    write_cases(casemill, written("copied", QUESTIONS[2]))  # the snapshot still holds the first version
    assert add_corpus(casemill, [QUESTIONS[0], REWORDED_PUZZLE])["no_longer_accepted"] == ["reworded"]
    assert snapshot(casemill, "show", "copied")["not_comparable"] == [
        "the corpus tuning@1 holds 1 of its cases"
    ]
    clean = snapshot(casemill, "show", "clean")
    assert (clean["not_comparable"], clean["training_checked"]) == ([], True)
    assert snapshot(casemill, "show", "reworded")["not_comparable"]
    casemill.cli("cases", "accept", "reworded", "--reason", "another problem")
    assert snapshot(casemill, "show", "reworded")["not_comparable"] == []


@pytest.mark.trial
def test_a_training_export_refuses_holdout_groups_and_spends_its_cases(casemill):
    session = {"session_id": "h_1"}
    cases = accept_labels(
        casemill,
        labelled("held", chat(QUESTIONS[0]), request=session),
        labelled("beside", chat(QUESTIONS[1]), request=session),
        labelled("ungranted", chat(QUESTIONS[2])),
        labelled("free", chat(QUESTIONS[3], "No idea."), label="fail", corrected_answer="Yes, by ferry."),
    )
    held, beside, ungranted, free = (
        cases[name]["case_id"] for name in ("held", "beside", "ungranted", "free")
    )
    casemill.cli("cases", "accept", free, "--reason", "graded by people")
    snapshot(casemill, "create", "sealed", "--case", held, "--holdout", "1")
    snapshot(casemill, "create", "main", "--case", free)
    assert casemill.cli("cases", "export-training", "sft").code == 2
    casemill.cli("cases", "edit", beside, free, "--grant-training")
    for _ in range(2):
        export = casemill.cli("cases", "export-training", "sft", beside, ungranted, free)
        assert [row["messages"][-1]["content"] for row in export.rows] == ["Yes, by ferry."]
        assert f"{beside}: it shares a group with a holdout case" in export.err
        assert f"{ungranted}: it is for evaluation only" in export.err
    assert listed(casemill)["free"]["state"] == "rejected"
    assert snapshot(casemill, "show", "main")["not_comparable"] == ["the corpus sft@1 holds 1 of its cases"]


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.parquet"])
def test_an_export_keeps_its_ids_and_imports_unchanged(casemill, tmp_path, name):
    case = accept_labels(casemill, labelled("r1", chat(QUESTIONS[4])))["r1"]
    write_cases(casemill, written("a", QUESTIONS[0], tools=[{"name": "find"}], parameters={"seed": 1}))
    made, file = snapshot(casemill, "create", "main"), tmp_path / name
    assert casemill.cli("snapshot", "export", "main", "-o", file).code == 0
    rows = parquet.read_table(file).to_pylist() if "parquet" in name else list(map(json.loads, file.open()))
    kept = [rows[1][field] for field in ("snapshot_id", "case_id", "sample_id", "request_id")]
    assert kept == [made["snapshot_id"], case["case_id"], case["sample_id"], "r1"]
    assert casemill.cli("cases", "import", file).out == "2 unchanged\n"


def test_text_outlives_its_180_days_only_in_a_live_snapshot(casemill):
    cases = accept_labels(
        casemill, labelled("kept", chat(QUESTIONS[0])), labelled("loose", chat(QUESTIONS[1]))
    )
    snapshot(casemill, "create", "main", "--case", cases["kept"]["case_id"])
    casemill.clock.advance(days=30)
    assert write_cases(casemill, {"parent": cases["loose"]["case_id"], "change": {"append": "Now!"}})[0][
        "state"
    ]
    later = datetime.now(UTC) + timedelta(days=181)
    retention.delete_expired(casemill.store, later)
    stored = casemill.everything_stored()
    assert (QUESTIONS[0] in stored, QUESTIONS[1] in stored) == (True, False)
    assert snapshot(casemill, "retire", "main", "--reason", "replaced")["reproducible"]
    retention.delete_expired(casemill.store, later)
    assert QUESTIONS[0] not in casemill.everything_stored()
    shown = snapshot(casemill, "show", "main")
    assert (shown["reproducible"], shown["missing_cases"]) == (False, 1)


def test_health_shows_uncovered_traffic_and_stale_cases(casemill):
    casemill.commit([request_row(f"t{n}", language="zh" if n < 3 else "en") for n in range(10)])
    english = {"slices": {"app": "shop", "language": "en"}}
    write_cases(
        casemill,
        written("a", QUESTIONS[0], **english),
        written("b", QUESTIONS[1], review_on="2020-01-31", **english),
    )
    snapshot(casemill, "create", "main")
    casemill.cli("cases", "edit", "a", "--risk", "high")
    health = snapshot(casemill, "health", "main")
    assert [(row["slice"], row["traffic_share"]) for row in health["coverage"] if row["gap"]] == [
        ("language=zh", 0.3)
    ]
    assert [row["why"] for row in health["stale"]] == [
        "superseded by version 2",
        "its review was due on 2020-01-31",
    ]
    assert "language=zh" in casemill.cli("snapshot", "health", "main").out


def test_health_counts_every_tool_that_a_request_called_or_a_case_requires(casemill):
    casemill.commit(
        [request_row(f"t{n}", tools=("hand_over", "look_up", "look_up", "refund")) for n in range(4)]
    )
    write_cases(
        casemill, written("a", QUESTIONS[0]) | {"required": [{"type": "tool_call", "name": "look_up"}]}
    )
    snapshot(casemill, "create", "main")
    coverage = snapshot(casemill, "health", "main")["coverage"]
    assert {row["slice"]: (row["requests"], row["cases"]) for row in coverage if "tool" in row["slice"]} == {
        "tool=hand_over": (4, 0),
        "tool=look_up": (4, 1),
        "tool=refund": (4, 0),
    }
