from datetime import timedelta

import pytest

from casemill.admin.erasure.retention import delete_expired
from casemill.platform.db import part_sizes
from casemill.platform.db.table import PART_LIMIT
from casemill.platform.db.times import window_start
from tests.support.erasure import files_of_parts, folders_holding, load, request, request_ids
from tests.support.rows import request_row

ZEPPELIN, KETTLE = request("r1", "u1", "Where is my zeppelin?"), request("r2", "u2", "Where is my kettle?")


def send(casemill, *rows):
    reply = casemill.api.post("/v1/requests", list(rows))
    casemill.settle()
    return reply


def later(casemill, **time):
    casemill.clock.advance(**time)
    delete_expired(casemill.store, casemill.clock())


def start_of_next(casemill, period):
    casemill.clock.offset += window_start(casemill.clock(), period) + period - casemill.clock()


@pytest.mark.trial
def test_retention_takes_text_off_the_disk_before_facts(casemill):
    load(casemill, [request("r3", "u2", "Where is my kettle?")])
    casemill.api.post("/v1/requests", [request("live", "u3", "Where is my zeppelin?")])
    casemill.settle()
    folders = folders_holding(casemill, "zeppelin")

    def after(days):
        casemill.clock.advance(days=days)
        delete_expired(casemill.store, casemill.clock())
        stored = casemill.everything_stored()
        return "zeppelin" in stored, "kettle" in stored, request_ids(casemill)

    assert after(6) == (True, True, ["live", "r3"])
    assert after(2) == (False, True, ["live", "r3"])  # only the imported request was drawn
    assert not [folder for folder in folders if folder.exists()]
    assert after(175) == (False, False, ["live", "r3"])
    assert after(225) == (False, False, [])


def test_text_goes_within_six_hours_of_its_time_and_no_later_text_is_rewritten(casemill):
    store = casemill.store
    start_of_next(casemill, timedelta(days=1))
    send(casemill, ZEPPELIN)
    folders = folders_holding(casemill, "zeppelin")
    later(casemill, days=1)
    send(casemill, KETTLE)
    kept = folders_holding(casemill, "kettle")

    later(casemill, days=6, hours=5)
    assert "zeppelin" in casemill.everything_stored()
    before = files_of_parts(store)
    later(casemill, hours=1)

    assert "zeppelin" not in casemill.everything_stored()
    assert [folder.exists() for folder in (*folders, *kept)] == [False, False, True, True]
    written = {file.table for file in files_of_parts(store) - before}
    assert written - {"writers"} == {"fragments"}  # its row without the text
    assert store.scalar("SELECT count() FROM fragments SETTINGS final = 0") == 2


def test_a_redelivery_counts_once_on_another_day_and_after_its_text_has_expired(casemill):
    def stored():
        tables = ("fragments", "conversations", "requests", "steps")
        return [casemill.store.query(f"SELECT trace_key, arrived_at FROM {table}") for table in tables]

    send(casemill, ZEPPELIN)
    first = stored()
    later(casemill, days=1)
    assert send(casemill, ZEPPELIN)["repeated"] == 1
    assert stored() == first

    later(casemill, days=6, hours=6)
    assert stored() == [first[0], [], *first[2:]]
    assert send(casemill, ZEPPELIN)["repeated"] == 1
    assert stored() == [first[0], [], *first[2:]]
    assert casemill.store.scalar("SELECT fragment FROM fragments") == ""

    later(casemill, days=7, hours=6)
    assert stored() == [first[0], [], *first[2:]]
    assert "zeppelin" not in casemill.everything_stored()


def test_text_free_rows_go_once_a_week(casemill):
    start_of_next(casemill, timedelta(days=7))
    began = casemill.clock() - timedelta(days=400)
    casemill.store.insert(request_row(f"r{n}", arrived_at=began + timedelta(days=n)) for n in range(9))
    counts = []
    for _ in range(7):
        later(casemill, days=1)
        counts.append(casemill.store.scalar("SELECT count() FROM requests"))
    assert counts == [9, 9, 9, 9, 9, 9, 2]


def test_the_limit_on_parts_grows_with_the_store(casemill, monkeypatch):
    def limits():
        sql = f"SELECT name, toInt64OrZero(extract(engine_full, '{PART_LIMIT} = ([0-9]+)')) AS most FROM system.tables"
        return {row["name"]: row["most"] for row in casemill.store.query(sql) if row["most"]}

    declared = limits()
    casemill.store.execute(
        "INSERT INTO audit (at, subject) SELECT now(), randomString(1000) FROM numbers(20000)"
    )
    part_sizes.fit_parts(casemill.store)
    assert limits() == declared | {"audit": declared["steps"]}
    monkeypatch.setattr(part_sizes, "_PARTS", 2)
    part_sizes.fit_parts(casemill.store)
    assert 10e6 < limits()["steps"] == limits()["audit"] < 11e6
