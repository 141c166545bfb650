import pytest
from hypothesis import given
from hypothesis import strategies as st

from casemill.lib.errors import BadInput
from casemill.lib.files.sheets import guarded, shortened, unguarded
from casemill.review.labeling.rows import Codes, Flag, parse_row

ROW = {"sample_id": "smp_1", "label": "fail", "annotator": "ada"}


def test_a_row_is_read_as_people_type_it():
    typed = {
        "Sample ID": " SMP_1",
        "Label": "Ｆailed. ",
        "Annotator": "ADA",
        "Critical": "Yes",
        "Comment": "x",
    }

    assert parse_row(typed, {}) == parse_row(ROW | {"critical": True}, {})


@pytest.mark.parametrize(
    ("cell", "critical"), [("是", True), ("Ｘ", True), (1.0, True), ("否", False), (0, False)]
)
def test_critical_is_read_as_people_tick_it(cell, critical):
    assert parse_row(ROW | {"critical": cell}, {}).judgement.critical == critical


@pytest.mark.parametrize(
    ("cell", "label"), [("通过", "pass"), ("OK", "pass"), ("✓", "pass"), ("不通过", "fail")]
)
def test_a_verdict_in_other_words_and_dashes_in_unused_cells_read_as_a_clean_row(cell, label):
    unused = {"codes": "N/A", "critical": "-", "corrected_answer": "—", "must_call": "无", "wrong_at": "-"}

    assert parse_row(ROW | unused | {"label": cell}, {}) == parse_row(ROW | {"label": label}, {})


def test_tools_may_be_listed_with_commas_and_phrases_may_hold_them():
    row = ROW | {"must_call": "find_order, refund；notify", "must_say": "Sorry, it is late"}

    phrase, *tools = parse_row(row, {}).judgement.checks.required

    assert (phrase.text, [each.name for each in tools]) == (
        row["must_say"],
        ["find_order", "refund", "notify"],
    )


def test_one_person_has_one_name_however_it_was_typed():
    names = ("Zo\u00eb Li", "zoe\u0308\u00a0 LI")

    assert {parse_row(ROW | {"annotator": name}, {}).annotator for name in names} == {"zo\u00eb li"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": "private words"}, "unknown label value"),
        ({"label": "", "codes": "tone"}, "the label is empty"),
        ({"label": "", "must_say": "private words"}, "the label is empty"),
        ({"label": "", "note": "private words"}, "the row has something in note"),
        ({"label": "", "critical": "yes"}, "the row has something in critical"),
        ({"corrected_answer": "????, 3 ??"}, "letters of corrected_answer were lost"),
        ({"wrong_at": "2 and 4"}, "the number of one message"),
        ({"note": "#NAME?"}, "took note for a formula"),
        ({"corrected_answer": shortened("private words" * 3000)}, "cut to fit its cell"),
        ({"label": "pass", "critical": "true"}, "a pass cannot be critical"),
        ({"critical": "private words"}, "critical must be yes or no"),
        ({"source": "private words"}, "source: Input should be"),
        ({"checks": "private words"}, "checks must be JSON"),
        ({"checks": {"private words": []}}, "unknown name"),
        ({"checks": {"required": [{"type": "private words"}]}}, "the type must be one of"),
        (
            {"checks": {"required": [{"type": "schema", "json_schema": {"type": "private words"}}]}},
            "JSON Schema",
        ),
        ({"must_say": "private words", "must_not_say": "private words"}, "both required and forbidden"),
        ({"note": "private words" * 5000}, "at most 50000"),
    ],
)
def test_a_bad_row_is_refused_by_its_cause_and_never_quoted(change, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        parse_row(ROW | change, {})

    assert "private" not in str(refusal.value)


def test_a_row_that_was_only_prepared_is_empty():
    assert parse_row(ROW | {"label": "", "critical": "FALSE", "guideline_version": "1"}, {}) is None


def test_a_privacy_flag_needs_no_annotator_and_keeps_no_text():
    row = {"sample_id": "smp_1", "label": "Privacy", "note": "private words", "critical": "?"}

    assert parse_row(row, {}) == Flag(sample_id="smp_1")


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("Wrong Answer, wrongAnswer", {"wrong_answer"}),
        ("答非 所问、ｆａｑ过时", {"答非所问", "FAQ过时"}),
        ("GRÖSSE FALSCH; YANLIŞ BİLGİ", {"Größe falsch", "yanlış bilgi"}),
        ("Slow, rude; wrong-answer", {"slow, rude", "wrong_answer"}),
        ("Not Offered", {"Not Offered"}),
    ],
)
def test_codes_are_found_in_any_case_and_spacing_and_keep_the_guidelines_spelling(cell, codes):
    known = Codes(["wrong_answer", "答非所问", "FAQ过时", "Größe falsch", "yanlış bilgi", "slow, rude"])

    assert set(parse_row(ROW | {"codes": cell}, {}, known).judgement.codes) == codes


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["required", "type"]), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(
        st.sampled_from([*ROW, "codes", "checks", "rubric", "critical", "note"]), _JSON, max_size=2
    )
)
def test_any_json_in_a_cell_is_read_or_refused(change):
    try:
        entry = parse_row(ROW | change, {})
    except BadInput:
        return
    assert entry is None or entry.judgement.label == "fail"


@given(st.text("'=+-@ \t\r1a", max_size=5))
def test_no_cell_starts_a_formula_and_every_cell_comes_back(text):
    assert not guarded(text).lstrip().startswith(tuple("=+-@"))
    assert unguarded(guarded(text)) == text


@pytest.mark.parametrize("middle", ["x" * 100_000, "!" + "😀" * 20_000], ids=["letters", "emoji"])
def test_a_long_conversation_fits_a_cell_and_keeps_its_answer(middle):
    cell = shortened("question" + middle + "answer")

    assert (cell[:8], cell[-6:], len(cell.encode("utf-16-le")) // 2 < 32_767) == ("question", "answer", True)
