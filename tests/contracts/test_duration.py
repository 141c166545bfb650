from datetime import timedelta

import pytest
from pydantic import TypeAdapter, ValidationError

from casemill_contracts.duration import Duration

read = TypeAdapter(Duration).validate_python


@pytest.mark.parametrize(
    ("given", "seconds"),
    [("90", 90), ("0.5s", 0.5), ("1h30m", 5400), ("2 weeks", 1_209_600), ("P1D", 86_400)],
)
def test_a_length_is_read_as_people_write_it(given, seconds):
    assert read(given) == timedelta(seconds=seconds)


@pytest.mark.parametrize("given", ["9999999d", "9" * 400 + "d", "9" * 20, "P9999999D"])
def test_a_length_that_no_date_can_be_moved_by_is_refused(given):
    with pytest.raises(ValidationError, match="at most 36500d"):
        read(given)
