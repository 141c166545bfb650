"""Rewordings and translations where a text is not in English. These tests run the real models."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL
from casemill.lib.text.terms import terms
from casemill.platform.settings.curation import CurationSettings
from casemill.platform.settings.settings import Settings
from casemill.review.curation.fingerprints import NormalizedText, fingerprint
from casemill.review.curation.tables import cases, snapshots
from casemill.review.curation.tables.terms import BLOCK_STEP, forget_terms
from tests.support.cases import (
    PUZZLE,
    QUESTIONS,
    REWORDED_PUZZLE,
    RUBRIC,
    add_corpus,
    check_texts,
    json_lines,
    listed,
    write_cases,
    written,
)
from tests.support.harness import running

PUZZLE_IN_CHINESE = (
    "一家面包店有120个面包卷，上午卖出48个，下午卖出的是上午的一半，"
    "然后把剩下的四分之一送给收容所。打烊时还剩多少个面包卷？"
)
FLIGHT = "I would like to move my flight to Lisbon from Wednesday to Friday evening."
FLIGHT_IN_FRENCH = "Je voudrais déplacer mon vol pour Lisbonne de mercredi à vendredi soir."
FEVER = "孩子发烧到39度已经两天了，吃了退烧药还是反复，需要马上去医院吗？"
REWORDED_FEVER = "小孩连着两天高烧39度，服用退热药后体温又升上来，是不是得立刻就医？"
FEVER_IN_ENGLISH = (
    "My child has had a fever of 39 degrees for two days, and it comes back after the medicine. "
    "Should we go to the hospital at once?"
)
INFLATION = "How does inflation affect pensioners who live on a fixed income?"
INFLATION_IN_CHINESE = "通货膨胀对靠固定收入生活的退休人员有哪些影响？"


def found(row):
    return next(((match["line"], *match["languages"]) for match in row["matches"]), None)


def states(casemill):
    return {name: case["state"] for name, case in listed(casemill).items()}


def test_translations_and_chinese_rewordings_are_found_and_explained(casemill):
    add_corpus(
        casemill, [PUZZLE, FEVER, FLIGHT_IN_FRENCH, "好的，谢谢了。", *QUESTIONS[:4], "请问发票怎么开？"]
    )
    texts = [PUZZLE_IN_CHINESE, FEVER_IN_ENGLISH, REWORDED_FEVER, FLIGHT, "太感谢你啦！"]
    rows = check_texts(casemill, *texts)
    assert [row["decision"] for row in rows] == [*["review"] * 4, "admit"]
    assert list(map(found, rows)) == [
        (1, "zh", "en"),
        (2, "en", "zh"),
        (2, "zh", "zh"),
        (3, "en", "fr"),
        None,
    ]
    assert [row["not_checked"] for row in rows] == [[]] * 5
    printed = casemill.cli("corpus", "check", "-", stdin=json_lines([FEVER_IN_ENGLISH])).out
    write_cases(casemill, written("fever", FEVER_IN_ENGLISH))
    page = casemill.client(casemill.token).get("/cases/fever").text
    for shown in (printed, casemill.cli("cases", "show", "fever").out, page):
        assert "translation" in shown
        assert "nearly the same in English and Chinese" in shown
        assert "吃了退烧药还是反复" in shown
    assert "<mark>39</mark>" in page


def test_a_translation_shares_a_group_and_one_of_a_holdout_is_reviewed(casemill):
    write_cases(casemill, written("held", PUZZLE))
    assert casemill.cli("snapshot", "create", "sealed", "--holdout", "1").code == 0
    texts = {"zh": FEVER, "en": FEVER_IN_ENGLISH, "again": REWORDED_FEVER, "other": INFLATION_IN_CHINESE}
    for name, text in (*texts.items(), ("leak", PUZZLE_IN_CHINESE)):
        write_cases(casemill, written(name, text))
    assert states(casemill) == dict.fromkeys(["held", *texts], "accepted") | {"leak": "in_review"}
    (match,) = casemill.api.get("/v1/cases/leak")["matches"]
    assert (match["source"], match["passage"]) == ("holdout", None)
    assert casemill.cli("snapshot", "create", "main").code == 0
    group = {each.case_id: each.group_id for each in snapshots.resolve_set(casemill.store, "main").members}
    assert group["zh"] == group["en"] == group["again"] != group["other"]


@pytest.mark.trial
def test_what_was_stored_without_the_search_gets_it_and_a_curators_word_stands(tmp_path):
    with running(Settings(data_dir=tmp_path, curation=CurationSettings(embeddings=False))) as casemill:
        add_corpus(casemill, [PUZZLE, FEVER, FLIGHT])
        write_cases(
            casemill,
            written("leak", PUZZLE_IN_CHINESE),
            written("cleared", FEVER_IN_ENGLISH, required=[RUBRIC]),
            written("refused", FLIGHT_IN_FRENCH),
            written("en", INFLATION),
            written("zh", INFLATION_IN_CHINESE),
        )
        casemill.cli("cases", "accept", "cleared", "--reason", "graded by people")
        casemill.cli("cases", "reject", "refused", "--reason", "off topic")
        assert states(casemill)["leak"] == "accepted"
    with running(Settings(data_dir=tmp_path)) as casemill:
        assert casemill.cli("snapshot", "create", "main").code == 0
        group = {
            each.case_id: each.group_id for each in snapshots.resolve_set(casemill.store, "main").members
        }
        assert (set(group), group["en"]) == ({"cleared", "en", "zh"}, group["zh"])
        casemill.cli("cases", "edit", "cleared", "--tier", "smoke")
        now = states(casemill)
        assert [now[name] for name in ("leak", "cleared", "refused")] == ["in_review", "accepted", "rejected"]
        assert casemill.api.get("/v1/cases/cleared")["matches"][0]["passage"] == FEVER
        assert [row["embedded"] for row in casemill.api.rows("/v1/corpora")] == [3]
        assert add_corpus(casemill, [REWORDED_FEVER], name="later")["no_longer_accepted"] == ["cleared"]


@pytest.mark.trial
def test_the_word_index_finds_what_lies_past_the_embedded_start(tmp_path):
    def filler(number):
        return " ".join(
            f"Lot {lot} of the auction went to bidder {lot * 7}." for lot in range(number, number + 60)
        )

    mixed = "Ｗrite to <EMAIL_0a1b2c3d>: 1,200.50 € für Käse, 3 Äpfel. 会员积分 ภาษาไทย हिन्दी Привет!"
    hidden = [f"{filler(n)} {text} {filler(n + 500)}" for n, text in enumerate((PUZZLE, INFLATION))]
    corpus = [
        QUESTIONS[0],
        "请问发票怎么开？",
        mixed,
        *hidden,
        f"今天天气很好。{FEVER}明天我们去爬山。",
        filler(900),
    ]
    assert hidden[0].index(PUZZLE) > BLOCK_STEP
    with running(Settings(data_dir=tmp_path, curation=CurationSettings(embedded_characters=10))) as casemill:
        add_corpus(casemill, corpus)
        texts = [REWORDED_PUZZLE, PUZZLE_IN_CHINESE, INFLATION_IN_CHINESE, REWORDED_FEVER, FEVER_IN_ENGLISH]
        *rows, clean = check_texts(casemill, *texts, FLIGHT)
        (edited,) = check_texts(casemill, FEVER.replace("已经", "").replace("需要", "请问需要"))
        indexed = casemill.store.query("SELECT term FROM corpus_terms WHERE passage % 65536 = 3 * 4096")
        forget_terms(casemill.store)
        assert check_texts(casemill, REWORDED_PUZZLE) == rows[:1]
    assert [match["passage"] for row in rows for match in row["matches"]] == [
        PUZZLE,
        PUZZLE,
        INFLATION,
        FEVER,
        FEVER,
    ]
    assert (edited["decision"], edited["matches"][0]["method"]) == ("block", "containment")
    assert (clean["decision"], "only 2 of the 7 documents" in clean["not_checked"][0]) == ("admit", True)
    assert NormalizedText(mixed).terms > terms("1200.50 käse 积分")
    assert {row["term"] for row in indexed} == set(map(fingerprint, NormalizedText(mixed).terms))


# These come last, since another folder takes the loaded models' place in memory.
@pytest.fixture
def hub_is_down(tmp_path, monkeypatch):
    """A models folder with all but the multilingual model, and the addresses that were asked for."""
    usual, folder, asked = Settings().models_dir.expanduser(), tmp_path / "models", []
    multilingual = MULTILINGUAL.fetch(usual)
    ENGLISH.fetch(usual)
    folder.mkdir()
    for each in set(usual.iterdir()) - {multilingual}:
        (folder / each.name).symlink_to(each)

    def refuse(url):
        asked.append(url)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    return folder, asked


@pytest.mark.trial
def test_english_never_asks_for_the_model_and_other_cases_wait_for_it(tmp_path, hub_is_down):
    folder, asked = hub_is_down
    curation = CurationSettings(embedded_characters=100)
    with running(Settings(data_dir=tmp_path / "data", models_dir=folder, curation=curation)) as casemill:
        add_corpus(casemill, [PUZZLE, "José asked for the café's résumé of αβ + π.", QUESTIONS[0]])
        write_cases(casemill, written("one", QUESTIONS[1]), written("two", QUESTIONS[2]))
        assert asked == []

        texts = {"leak": PUZZLE_IN_CHINESE, "clean": INFLATION_IN_CHINESE, "three": QUESTIONS[3]}
        leak, clean, english = write_cases(casemill, *(written(*each) for each in texts.items()))
        assert [each["state"] for each in (leak, clean, english)] == ["in_review", "in_review", "accepted"]
        assert "casemill models --multilingual" in clean["reason"]
        assert len(asked) == 2  # for the corpora and for other cases, and not for each case
        assert "could not run" in casemill.cli("cases", "accept", "clean", "--reason", "fine").err
        assert "--multilingual" in casemill.cli("doctor").out

        added = add_corpus(casemill, [FEVER], name="chinese")
        assert ("multilingual" in added["fault"], added["no_longer_accepted"]) == (
            True,
            ["one", "three", "two"],
        )
        assert [row["decision"] for row in check_texts(casemill, FEVER, FLIGHT)] == ["block", "review"]
        history = cases.history(casemill.store, "one")
        casemill.tick()
        assert cases.history(casemill.store, "one") == history

        for each in MULTILINGUAL.folder(Settings().models_dir).glob("*.*[nx]"):
            (MULTILINGUAL.folder(folder) / each.name).symlink_to(each)
        casemill.tick()
        assert [name for name, state in states(casemill).items() if state != "accepted"] == ["leak"]
        assert "translation" in listed(casemill)["leak"]["reason"]


def test_a_download_that_hangs_holds_up_no_other_curator(tmp_path, hub_is_down, monkeypatch):
    asked, give_up = threading.Event(), threading.Event()

    def hang(_):
        asked.set()
        give_up.wait(60)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", hang)
    settings = Settings(data_dir=tmp_path / "data", models_dir=hub_is_down[0])
    with running(settings) as casemill, ThreadPoolExecutor() as pool:
        write_cases(casemill, written("one", QUESTIONS[0]), written("two", QUESTIONS[1]))
        importing = pool.submit(write_cases, casemill, written("zh", FEVER))
        assert asked.wait(60)
        casemill.api.post("/v1/cases/one/decisions", {"action": "reject", "reason": "off topic"})
        (three,) = write_cases(casemill, written("three", QUESTIONS[2]))
        assert (three["state"], importing.done()) == ("accepted", False)
        give_up.set()
        assert "it cannot be reached" in importing.result()[0]["reason"]
        assert states(casemill)["one"] == "rejected"
