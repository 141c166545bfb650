from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casemill.lib.files.values import as_exported, moment, number

EVENING = datetime(2023, 11, 16, 18, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        "2023-11-16 18:15:00.0000000",
        "2023-11-16T19:15+01:00",
        "2023/11/16 18:15",
        "16/11/2023 18:15",
        "11/16/2023 6:15 PM",
        "16.11.2023 18:15:00",
        "16-Nov-2023 18:15 UTC",
        "2023年11月16日 18:15",
        "Thu Nov 16 2023 20:15:00 GMT+0200 (Eastern European Time)",
        1700158500,
        "1700158500000",
        1700158500 * 10**9,
        45246.760416666664,
    ],
)
def test_a_time_is_the_same_in_every_spelling(spelling):
    assert moment(spelling) == EVENING


def test_an_ambiguous_date_is_not_guessed():
    with pytest.raises(ValueError, match="--dates"):
        moment("01/02/2024")
    assert (moment("01/02/2024", "day-first").month, moment("01/02/2024", "month-first").month) == (2, 1)


@pytest.mark.parametrize("spelling", ["18:15", "Nov 2023", "2023-11-16 18:15 CST", 12, "9999-01-01", "soon"])
def test_what_is_not_a_whole_time_is_refused(spelling):
    with pytest.raises(ValueError, match=r"is not|lacks"):
        moment(spelling)


@pytest.mark.parametrize(
    ("spelling", "value"),
    [("0,5", 0.5), ("0,125", 0.125), ("50%", 0.5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234", 1234)],
)
def test_a_number_is_read_as_a_spreadsheet_shows_it(spelling, value):
    assert number(spelling) == value


def test_a_lone_separator_marks_thousands_only_in_a_count():
    assert number("1,234", whole=True) == number("1.234", whole=True) == 1234
    with pytest.raises(ValueError, match="thousands or decimals"):
        number("1,234")


@given(st.text("0123456789 /.,:-+TZeE%年Nov", max_size=30) | st.floats() | st.integers())
def test_any_cell_gives_a_value_or_a_value_error(cell):
    with suppress(ValueError):
        assert isinstance(number(cell), float)
    with suppress(ValueError):
        assert 1980 <= moment(cell).year < 2100


@pytest.mark.parametrize(
    ("cell", "version"),
    [("2", "2.0"), ("1,5", "1.5"), ("3/1/2026", "2026-03-01"), ("v7", "v7"), ("9", "9"), ("4", "4")],
)
def test_a_text_that_a_spreadsheet_respelt_is_found_again_unless_two_would_do(cell, version):
    assert as_exported(cell, ["1.5", "2.0", "2026-03-01", "4.0", "04"]) == version
