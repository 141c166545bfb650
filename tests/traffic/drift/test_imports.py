from datetime import UTC, datetime, timedelta
from itertools import product
from unittest import mock

import pytest

from casemill.traffic.drift.imports import plan
from casemill.traffic.drift.tables.profiles import ProfileRow
from casemill.traffic.drift.tables.series import Arrivals, Series
from tests.support.drift_traffic import HOUR, START, Mood
from tests.support.rows import chat, conversation_row, request_row

CALM, LONG = Mood(120), Mood(200, longer=2)
INCIDENT = [CALM] * 18 + [LONG] * 4


def story(alerts):
    return [
        (
            a["window_start"],
            a["signal"],
            a["slice"],
            a["before"],
            a["after"],
            [c["state"] for c in a["history"]],
        )
        for a in alerts
    ]


@pytest.mark.trial
def test_an_import_gives_the_alerts_that_the_same_traffic_gives_live(feeder):
    feeder.imported(INCIDENT)
    feeder.store(INCIDENT, origin="live")
    for hour in (17, 19, 20, 22):
        feeder.tick_at(hour)
    imported, live = ([a for a in feeder.alerts() if a["origin"] == origin] for origin in ("import", "live"))
    assert story(imported) == story(live)
    assert [(a["signal"], a["severity"], a["slice"]) for a in live] == [("output_length", "page", None)]


@pytest.mark.trial
def test_a_later_import_continues_the_history_and_a_repeat_changes_nothing(casemill, feeder):
    feeder.imported([CALM] * 22)
    assert casemill.api.get("/v1/drift/imports/latest")["summary"] == "22 windows of 1 hour; no alerts"
    event = feeder.imported([LONG] * 3, first=22)
    assert [alert["window_start"] for alert in feeder.alerts()] == [f"{START.date()}T22:00:00Z"]
    before = casemill.store.where(ProfileRow, "1 ORDER BY position"), feeder.alerts()
    casemill.commit(events=[event])
    feeder.close_import()
    assert (casemill.store.where(ProfileRow, "1 ORDER BY position"), feeder.alerts()) == before


@pytest.mark.parametrize(("gap", "expected"), [(0, ("import-1", 600)), (100, ("import-2", 3600))])
def test_a_long_file_takes_a_short_ones_windows_only_if_it_follows_it(gap, expected):
    short = Series(
        series="import-1", origin="import", window_seconds=600, closed_until=START, written_at=START
    )
    rows = Arrivals(requests=5000, undated=0, early=START + gap * HOUR, late=START + (gap + 72) * HOUR)
    planned = plan(rows, (START, START), [short], HOUR)
    assert (planned.series, planned.window_seconds) == expected


@pytest.mark.trial
def test_a_crash_before_the_mark_repeats_the_windows_and_gives_one_alert(casemill, feeder, monkeypatch):
    insert, crashes = casemill.store.insert, []

    def crashing_once(rows):
        rows = list(rows)
        if not crashes and any(isinstance(row, Series) for row in rows):
            crashes.append(len(feeder.alerts()))
            raise OSError
        insert(rows)

    monkeypatch.setattr(casemill.store, "insert", crashing_once)
    feeder.imported(INCIDENT)
    (alert,) = feeder.alerts()
    assert crashes == [1]
    assert [change["state"] for change in alert["history"]] == ["warn", "page"]
    assert [row.position for row in casemill.store.where(ProfileRow, "1 ORDER BY position")] == list(
        range(22)
    )


def test_undated_rows_are_too_little_data(casemill, feeder):
    moments = [casemill.clock() - timedelta(seconds=n) for n in range(600)]
    casemill.store.insert(
        request_row(f"r{n}", origin="import", started_at=at, arrived_at=at, output_tokens=n**2)
        for n, at in enumerate(moments)
    )
    feeder.close_import()
    assert "no timestamps" in casemill.api.get("/v1/drift/imports/latest")["summary"]
    assert casemill.cli("drift").out.startswith("Too little data")


@pytest.mark.parametrize("wrong", [datetime(1970, 1, 2, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)])
def test_a_short_file_gets_short_windows_whatever_one_wrong_date_says(casemill, feeder, wrong):
    moments = [wrong, *(START + timedelta(seconds=3 * n) for n in range(600))]
    casemill.store.insert(
        request_row(f"r{n}", origin="import", started_at=at) for n, at in enumerate(moments)
    )
    feeder.close_import()
    latest = casemill.api.get("/v1/drift/imports/latest")
    assert (latest["window_seconds"], latest["windows"]) == (60, 30)


@pytest.mark.trial
def test_the_text_is_read_a_few_times_however_many_words_are_new(casemill, feeder):
    feeder.imported([Mood(150)] * 8, text=True)
    text = " ".join(map("".join, product("bcdfgh", "aeiou", "xz")))
    new = [request_row(f"n{n}", origin="import", started_at=START + (8 + n / 200) * HOUR) for n in range(200)]
    casemill.store.insert([*new, *(conversation_row(row, chat(text)) for row in new)])
    with mock.patch.object(casemill.store, "query", wraps=casemill.store.query) as query:
        feeder.close_import()
    assert [alert["signal"] for alert in feeder.alerts()] == ["topic"]
    assert 0 < sum("AS words" in call.args[0] for call in query.call_args_list) < 10


@pytest.mark.trial
def test_a_new_topic_is_named_and_its_requests_are_drawn(casemill, feeder):
    feeder.imported([Mood(150)] * 21 + [Mood(300, new_topic=0.4)] * 2, text=True)
    (alert,) = feeder.alerts()
    assert (alert["signal"], sorted(alert["words"])) == ("topic", ["customs", "parcel"])
    draws = casemill.cli("samples", "list", "--json").rows
    drawn = {draw["sample_id"] for draw in draws if draw["purpose"] == "targeted"}
    exported = [row for row in casemill.cli("samples", "export").rows if row["sample_id"] in drawn]
    assert len(exported) >= 5
    assert all("customs" in row["messages"][0]["content"] for row in exported)
