from pathlib import Path

import pytest

from casemill.platform.settings.curation import CurationSettings
from casemill.platform.settings.settings import Settings
from casemill.review.curation.tables import corpora
from tests.support.cases import (
    EDITED_PUZZLE,
    PUZZLE,
    QUESTIONS,
    REWORDED_PUZZLE,
    add_corpus,
    check_texts,
    json_lines,
)
from tests.support.harness import running

LEAK = (
    "Last week I bought a coffee machine in your shop, and since this morning it has been dripping from "
    "the base. Can you exchange it, or will it only be repaired?"
)
FILLER = " ".join(f"Lot {number} of the auction went to bidder {number * 7}." for number in range(1500))


def verdicts(rows):
    return [(row["decision"], *(match["method"] for match in row["matches"][:1])) for row in rows]


@pytest.mark.trial
def test_each_method_finds_its_kind_of_copy_in_order(casemill):
    add_corpus(casemill, [*QUESTIONS[:4], PUZZLE, f"{FILLER} {LEAK} {FILLER}"])
    rows = check_texts(
        casemill,
        "WHERE is my parcel now",
        EDITED_PUZZLE,
        REWORDED_PUZZLE,
        LEAK.replace("this morning", "today").replace("Can you", "Hello, can you"),
        "The zip on my jacket broke after two days",
        "Hi, can I please pay by bank transfer?",
        "What are your opening hours?",
        QUESTIONS[8],
    )
    assert verdicts(rows) == [
        ("block", "hash"),
        ("block", "containment"),
        ("review", "embedding"),
        ("block", "containment"),
        ("review", "near_duplicate"),
        ("review", "embedding"),
        ("admit",),
        ("admit",),
    ]
    match = rows[3]["matches"][0]
    assert (match["corpus"], match["corpus_version"], match["line"], match["threshold"]) == (
        "tuning",
        1,
        6,
        0.7,
    )
    assert "coffee machine" in match["passage"]
    assert len(match["passage"]) < 1.5 * len(LEAK)
    assert rows[-1]["not_checked"] == []


def test_only_what_the_user_wrote_is_compared(casemill):
    def chat(*questions):
        turns = [{"role": "user", "content": question} for question in questions]
        return {"messages": [{"role": "system", "content": FILLER[:900]}, *turns]}

    add_corpus(casemill, [chat(PUZZLE)])
    share_gpt = {"conversations": [{"from": "human", "value": PUZZLE}, {"from": "gpt", "value": "36"}]}
    rows = [chat(QUESTIONS[0]), chat("Hello", PUZZLE), chat(FILLER[-900:], PUZZLE), share_gpt]
    assert [row["decision"] for row in check_texts(casemill, *rows)] == ["admit", "block", "review", "block"]


def test_a_redacted_text_matches_its_original_and_the_corpus_keeps_no_address(casemill):
    add_corpus(casemill, ["Please write to ola.berg@example.org about the Zorvanth Quellix invoice"])
    redacted = "Please write to <EMAIL_0a1b2c3d> about the <PERSON_11111111> <PERSON_22222222> invoice"
    assert verdicts(check_texts(casemill, redacted)) == [("block", "hash")]
    assert "ola.berg" not in casemill.everything_stored()


def test_without_training_data_the_result_says_so(casemill):
    assert check_texts(casemill, PUZZLE)[0]["not_checked"] == ["not checked against training data"]
    add_corpus(casemill, [QUESTIONS[0]], use="few-shot")
    assert "not checked against training data" in check_texts(casemill, PUZZLE)[0]["not_checked"]


def test_versions_add_up_and_a_repeat_is_none(casemill):
    added = [add_corpus(casemill, rows) for rows in ([PUZZLE], [PUZZLE], [LEAK])]
    assert [(each["version"], each["new"]) for each in added] == [(1, True), (1, False), (2, True)]
    assert [row["matches"][0]["corpus_version"] for row in check_texts(casemill, PUZZLE, LEAK)] == [1, 2]
    other_use = casemill.cli("corpus", "add", "tuning", "-", "--use", "retrieval", stdin=json_lines(["x"]))
    assert other_use.code == 2


def test_an_upload_counts_only_once_it_is_committed(casemill):
    upload = casemill.api.post("/v1/corpus-uploads", {"name": "half", "use": "training"})["upload"]
    casemill.api.post(f"/v1/corpus-uploads/{upload}/documents", [{"line": 1, "turns": [PUZZLE]}])
    assert check_texts(casemill, PUZZLE)[0]["decision"] == "admit"
    casemill.clock.advance(days=2)
    casemill.tick()
    assert "bakery" not in casemill.everything_stored()


def test_a_withdrawal_that_was_cut_short_is_finished(casemill):
    add_corpus(casemill, [LEAK])
    casemill.commit([corpora.ready_corpora(casemill.store)[0].model_copy(update={"state": "withdrawn"})])
    casemill.tick()
    assert "coffee machine" not in casemill.everything_stored()


def test_a_broken_row_is_named_and_never_admitted(casemill):
    lines = json_lines([PUZZLE]) + "{secret\n" + json_lines([{"title": "x"}, LEAK])
    added = casemill.cli("corpus", "add", "tuning", "-", "--use", "training", stdin=lines)
    assert "2 documents added, 2 rows skipped" in added.out
    assert "-:2: " in added.err
    assert "secret" not in added.err
    checked = casemill.cli("corpus", "check", "-", "--json", stdin=lines)
    assert [row["decision"] for row in checked.rows] == ["block", "review", "review", "block"]
    unusual = casemill.cli("corpus", "check", "-", stdin=json_lines([{"frage": PUZZLE}]))
    assert (unusual.code, "--column; there are: frage" in unusual.err) == (2, True)


def part_folders(casemill):
    sql = "SELECT path FROM system.parts WHERE active AND table IN {tables:Array(String)}"
    return [Path(row["path"]) for row in casemill.store.query(sql, tables=list(corpora.TABLES))]


def test_withdrawal_takes_the_corpus_off_the_disk(casemill):
    add_corpus(casemill, [PUZZLE, FILLER[:900], QUESTIONS[4]])
    (vector, *_) = casemill.store.where(corpora.VectorRow)
    casemill.store.insert([corpora.MultilingualVectorRow(**dict(vector), english=True)])  # without that model
    folders = part_folders(casemill)
    assert [folder.exists() for folder in folders] == [True] * len(corpora.TABLES)
    add_corpus(casemill, [LEAK], name="other")
    assert casemill.cli("corpus", "withdraw", "tuning").code == 2
    assert check_texts(casemill, PUZZLE)[0]["decision"] == "block"
    assert casemill.cli("corpus", "withdraw", "tuning", "--yes", "--json").rows[0]["documents"] == 3
    assert not [folder for folder in folders if folder.exists()]
    assert "bakery" not in casemill.everything_stored()
    rows = check_texts(casemill, PUZZLE, REWORDED_PUZZLE, LEAK)
    assert [row["decision"] for row in rows] == ["admit", "admit", "block"]
    assert casemill.cli("corpus", "withdraw", "unknown", "--yes").code == 2


@pytest.mark.parametrize(
    ("curation", "decision", "gap"),
    [
        ({"embedded_characters": 10}, "review", "only 1 of the 2 documents of tuning@1"),
        ({"embeddings": False}, "admit", "are off"),
    ],
)
@pytest.mark.trial
def test_what_embeddings_did_not_cover_is_said(tmp_path, curation, decision, gap):
    with running(Settings(data_dir=tmp_path, curation=CurationSettings(**curation))) as casemill:
        add_corpus(casemill, [QUESTIONS[0], PUZZLE])
        reworded, edited = check_texts(casemill, REWORDED_PUZZLE, EDITED_PUZZLE)
    assert (reworded["decision"], edited["decision"]) == (decision, "block")
    assert gap in reworded["not_checked"][0]
