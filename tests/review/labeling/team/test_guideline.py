import pytest

from casemill.lib.errors import BadInput, Conflict
from casemill_contracts.codes import listed_codes
from tests.support.labeling import Person, draw, send_labels, task_of

SET = {"guideline": "Be kind.\nRefer to help@shop.example.", "codes": ["rude", "late"]}


def in_force(casemill):
    [found] = casemill.cli("team", "guideline", "--json").rows
    return found["version"], found["text"], found["codes"]


@pytest.mark.parametrize(
    "typed",
    [
        "wrong_answer: Not so\n语气不当: 生硬: 冷淡\nग़लत",
        "\n- Wrong answer :  Not so \r\n\r\n* 语气不当：生硬: 冷淡\r\n• ग़लत:",
        "1. Wrong-Answer\tNot so\n2、语气不当\t生硬: 冷淡\n3) ग़लत\t",
    ],
)
def test_codes_are_read_as_people_type_or_paste_them(typed):
    assert listed_codes(typed.splitlines()) == {"wrong_answer": "Not so", "语气不当": "生硬: 冷淡", "ग़लत": ""}


@pytest.mark.parametrize("second", ["tone, format", "Rude", "=1+1", '"><b>', "语气、格式", "x" * 41])
def test_a_line_that_is_no_new_code_is_named(second):
    with pytest.raises(ValueError, match="line 2"):
        listed_codes(["rude", second])


def test_an_edit_is_a_version_that_labels_are_stored_and_compared_under(installation):
    casemill = installation.start(**SET)
    before, after = draw(casemill, ["a", "b"])
    ada = Person(casemill, "ada")
    ada.take()
    text = f"{SET['guideline']}\r\nNever write to ada@example.org."
    edit = {"based_on": "1", "text": text, "codes": ["语气不当"], "descriptions": {"语气不当": "生硬"}}

    saved = casemill.api.post("/v1/guidelines", edit)

    assert (saved["version"], saved["descriptions"]) == ("1-r2", {"语气不当": "生硬"})
    assert saved["text"].startswith(f"{SET['guideline']}\nNever write to <EMAIL")
    assert "ada@example.org" not in casemill.everything_stored()
    assert casemill.api.post("/v1/guidelines", edit) == saved
    with pytest.raises(Conflict, match="version 1-r2"):
        casemill.api.post("/v1/guidelines", edit | {"text": "Be late."})
    with pytest.raises(BadInput, match="not among the codes"):
        casemill.api.post("/v1/guidelines", edit | {"based_on": "1-r2", "codes": []})
    ada.do("label", {"label": "fail", "codes": ["rude"]})
    ada.label_next("fail", codes=["语气不当"])
    send_labels(casemill, (after, "fail", "bo", {"codes": "语气不当"}))
    assert [task_of(casemill, each)["labels"][0]["guideline_version"] for each in (before, after)] == [
        "1",
        "1-r2",
    ]
    assert [row["sample_id"] for row in casemill.api.rows("/v1/requests", where="code=语气不当")] == [after]
    pages = [casemill.http.get(f"/labeling/queue?guideline_version={each}").text for each in ("1", "1-r2")]
    assert ["code:语气不当" in page for page in pages] == [False, True]
    assert in_force(casemill)[0] == "1-r2"
    assert casemill.cli("team", "guideline", "1", "--json").rows[0]["text"] == SET["guideline"]


def test_an_edit_stands_until_that_part_of_the_settings_changes(installation):
    casemill = installation.start(**SET)
    change = ("--text", "-", "--code", "Too long: Over a page", "--remove-code", "late")
    assert casemill.cli("team", "edit-guideline", *change, stdin="Be brief.").code == 0
    edited = ("1-r2", "Be brief.", ["rude", "too_long"])

    assert in_force(installation.start(**SET)) == edited
    assert in_force(installation.start()) == edited
    more = SET | {"codes": ["rude", "slow"], "guideline_version": "2"}
    for _ in range(2):
        assert in_force(installation.start(**more)) == ("2", "Be brief.", ["rude", "slow"])
    other = more | {"guideline": "Be right.", "guideline_version": "3"}
    assert in_force(installation.start(**other)) == ("3", "Be right.", ["rude", "slow"])
