from dataclasses import replace

import pytest

from casemill.traffic.drift import word_buckets
from casemill.traffic.drift.hourly import aggregate
from casemill.traffic.drift.signals import Cell
from casemill.traffic.drift.traffic import Traffic
from tests.support.drift_traffic import HOUR, START, Mood
from tests.support.rows import chat, conversation_row, request_row

TRAFFIC = Traffic("live", START, START + 2 * HOUR, HOUR)


def test_clickhouse_sums_up_windows_as_the_simulation_does(casemill, feeder):
    feeder.store([Mood(400), Mood(300)], origin="live", text=True)
    found = aggregate.profiles(casemill.store, TRAFFIC, 20)
    for hour, mood in enumerate([Mood(400), Mood(300)]):
        expected = feeder.window(hour, mood).profile()
        assert set(found[START + hour * HOUR]) == set(expected)
        for cell, sums in expected.items():
            assert found[START + hour * HOUR][cell] == pytest.approx(sums, rel=1e-6, abs=1e-6), cell


def test_only_the_busiest_values_of_a_chosen_attribute_are_slices(casemill):
    plans = ["free"] * 5 + ["team"] * 3 + ["rare", "rarer"]
    casemill.store.insert(
        request_row(f"r{n}", started_at=START, attributes={"plan": plan, "other": "x"})
        for n, plan in enumerate(plans)
    )
    profile = aggregate.profiles(casemill.store, replace(TRAFFIC, attributes=("plan",)), 2)[START]
    volumes = {cell.slice: sums.total for cell, sums in profile.items() if cell.signal == "volume"}
    assert volumes == {"": 10, "app=shop": 10, "attributes.plan=free": 5, "attributes.plan=team": 3}


def test_a_tool_slice_counts_only_that_tools_calls(casemill):
    calls = {"tools": ("search", "search", "book"), "failed_tools": ("book",)}
    casemill.store.insert([request_row("r", started_at=START, **calls)])
    profile = aggregate.profiles(casemill.store, TRAFFIC, 20)[START]
    failures = {
        name: profile[Cell("tool_failure", "", name)][:2] for name in ("", "tool=search", "tool=book")
    }
    assert failures == {"": (3, 1), "tool=search": (2, 0), "tool=book": (1, 1)}


def test_characters_stand_in_for_tokens_without_mixing_with_them(casemill):
    casemill.store.insert(
        [
            request_row("a", started_at=START, output_tokens=10, output_chars=40),
            request_row("b", started_at=START, output_chars=400),
        ]
    )
    profile = aggregate.profiles(casemill.store, TRAFFIC, 20)[START]
    assert profile[Cell("output_length")].trials == profile[Cell("output_length_chars")].trials == 1


def test_a_topic_is_named_only_by_words_that_many_people_wrote(casemill):
    for_all = [request_row(f"a{n}", started_at=START, user_id=f"u{n}") for n in range(12)]
    one_person = [request_row(f"b{n}", started_at=START, user_id="u", session_id=f"s{n}") for n in range(30)]
    casemill.store.insert(
        [
            *for_all,
            *one_person,
            *(conversation_row(row, chat("<PERSON_abcdefab> 海关 customs", "unspoken")) for row in for_all),
            *(conversation_row(row, chat("Zabriskie")) for row in one_person),
        ]
    )
    words = word_buckets.shared_words(
        casemill.store, TRAFFIC, [str(bucket) for bucket in range(word_buckets.BUCKETS)]
    )
    assert sorted(words) == ["customs", "海关"]
