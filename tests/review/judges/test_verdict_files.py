"""`casemill judge calibrate FILE`."""

import json

import pytest

from tests.support.harness import run_cli


@pytest.fixture
def calibrate(tmp_path):
    def run(content, *options):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (path := tmp_path / "verdicts.txt").write_text(text)
        return run_cli("judge", "calibrate", path, *options)

    return run


def table(*cells):
    return [{"human": human, "verdict": said} for human, said, count in cells for _ in range(count)]


def fractions(found):
    return [(found[name]["hits"], found[name]["of"]) for name in ("recall", "precision", "specificity")]


@pytest.mark.parametrize(("yes", "no"), [("FAIL", "Passed."), (True, False), (1, 0), ("yes", "no")])
def test_rates_are_fractions_of_the_decided_verdicts(calibrate, yes, no):
    rows = table(
        (yes, yes, 36), (no, yes, 3), (no, no, 21), (yes, None, 1), (no, "7/10", 1), (no, "unsure", 4)
    )
    [found] = calibrate(rows, "--json").rows
    assert fractions(found) == [(36, 36), (36, 39), (21, 24)]
    assert (found["items"], found["invalid"], found["undecided"]) == (66, 2, 4)
    assert (found["accuracy"]["value"], found["agreed"]["value"]) == (57 / 60, 57 / 66)
    chance = (36 * 39 + 24 * 21) / 60**2
    kappa = found["kappa"]
    assert kappa["low"] < kappa["value"] == pytest.approx((57 / 60 - chance) / (1 - chance))
    printed = calibrate(rows).out
    assert "36/36" in printed
    assert "36/39" in printed


def test_a_zero_denominator_is_undefined(calibrate):
    rows = table(("pass", "pass", 5))
    [found] = calibrate(rows, "--json").rows
    assert (found["recall"]["value"], found["precision"]["value"], found["kappa"]) == (None, None, None)
    assert "undefined (0/0)" in calibrate(rows).out
    assert fractions(calibrate(rows, "--json", "--positive", "pass").rows[0]) == [(5, 5), (5, 5), (0, 0)]


def test_pairs_show_position_and_length_bias(calibrate):
    rows = [
        {
            "human": 1 + i % 2,
            "length_1": 10 + 80 * (i % 4 == 1),
            "length_2": 50,
            "judges": {
                "fair": [1 + i % 2] * 2,
                "first": [1, 2] if i else [None, 2],
                "wordy": ["A" if i % 4 == 1 else "B"] * 2,
            },
        }
        for i in range(40)
    ]
    fair, first, wordy = calibrate(rows, "--json").rows
    assert (fair["kappa"]["value"], fair["length_bias"]["value"]) == (1, 0)
    assert fair["position"]["first_chosen"]["low"] < 0.5 < fair["position"]["first_chosen"]["high"]
    assert (first["undecided"], first["invalid"], first["position"]["always_first"]) == (39, 1, 39)
    assert first["position"]["first_chosen"]["low"] > 0.9
    assert fractions(first["orders"]["original"])[0] == (19, 19)
    assert wordy["length_bias"]["value"] == 0.75


def test_a_sheet_gives_slices_and_a_lean_on_long_answers(calibrate):
    lines = [
        f"{i};Fail;{'pass' if i % 2 else 'fail'};{100 + 900 * (i % 2)};{'de' if i < 10 else 'en'}"
        for i in range(40)
    ]
    sheet = "\n".join(["Spring review", "", "ID;Human Label;Judge;Length;Language", *lines, "40;;pass;1;en"])
    printed = calibrate(sheet, "--json")
    [found] = printed.rows
    assert found["length_bias"]["value"] == -1
    assert found["length_bias"]["high"] < -0.5
    assert {name: each["items"] for name, each in found["slices"].items()} == {
        "language=de": 10,
        "language=en": 30,
    }
    assert "1 rows" in printed.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no labelled verdicts"),
        ([{"verdict": "pass"}], "no column human"),
        ([{"human": "pass"}], "no column verdict"),
        (table(("pass", "pass", 1), (2, 2, 1)), "line 2: labels must be all"),
        ([{"id": 1, "human": 1, "verdict": 1}] * 2, "line 2: its id was given before"),
        ([{"human": 1, "judges": {"a": [1, 2, 1]}}], "two orders"),
        ('{"human": 1, "verdict": 1}\n{"human": 1,', "line 2"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(calibrate, content, cause):
    printed = calibrate(content)
    assert (printed.code, printed.out) == (2, "")
    assert cause in printed.err
