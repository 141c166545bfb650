"""One frame's draws as a version of the guideline saw them, without a store."""

import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from casemill.review.labeling.public import Drawn, SampleLabel
from casemill.review.quality.estimate import OVERALL, estimate
from casemill.review.quality.versions import under_version
from casemill.review.sampling.tables.frames import Stratum

STRATUM = Stratum(pool="control", signals=("control",), population=20_000, drawn=200)
FRAME = SimpleNamespace(frame_id="f", window_start=datetime(2024, 1, 1, tzinfo=UTC), strata=[STRATUM])


def seen_by(version, versions_of, seed=0):
    """`versions_of` gets a draw's rank and whether it passes, and gives the versions of its labels as digits."""
    dice, draws, own, earlier = random.Random(seed), [], {}, set()
    for rank in range(200):
        passes, key = dice.random() < 0.8, f"{dice.getrandbits(64):016x}"
        versions = versions_of(rank, passes)
        draws.append(Drawn("f", "control", rank / 200, passes if versions else None, sample_id=key))
        if version in versions:
            own[key] = SampleLabel(key, passes)
        if any(each < version for each in versions):
            earlier.add(key)
    return estimate([FRAME], under_version(draws, own, earlier))[OVERALL]


HISTORIES = {
    "three in turn": (lambda rank, _: "123"[rank // 70], [70, 70, 60]),
    "a skipped task done later": (lambda rank, _: "2" if rank in (3, 50) or rank >= 100 else "1", [98, 100]),
    "disputes settled later": (lambda rank, _: "12" if rank in (0, 40, 77, 150) else "1", [200, 0]),
    "all labelled anew": (lambda rank, _: "12", [200, 200]),
    "labelled anew, half way": (lambda rank, _: "12" if rank < 90 else "1", [200, 90]),
    "only failures labelled anew": (lambda rank, passes: "1" if passes else "12", [200, 0]),
    "picked failures labelled anew": (lambda rank, passes: "" if passes else "12", [None, 0]),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_each_version_counts_its_own_stretch_of_the_order(history):
    versions_of, expected = HISTORIES[history]
    for version, labels in zip("123", expected, strict=False):
        found = seen_by(version, versions_of)
        assert found.rate.low <= 0.8 <= found.rate.high
        if labels:
            assert (found.sources.total(), found.gaps <= 2) == (labels, True)
        else:
            assert found.rate.value is None


@pytest.mark.parametrize("version", "12")
@pytest.mark.parametrize("first", [True, False], ids=["passes first", "failures first"])
def test_a_version_that_was_chosen_by_outcome_gives_no_false_rate(version, first):
    rates = [seen_by(version, lambda _, passes: "21"[passes == first], seed).rate for seed in range(20)]
    assert sum(rate.low <= 0.8 <= rate.high for rate in rates) >= 18
    assert {rate.value for rate in rates} == {None}
