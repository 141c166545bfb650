"""Taking an import back."""

import json
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from casemill.admin.erasure.undo.plan import Plan
from casemill.platform.settings.settings import Settings
from casemill.traffic.redaction.fast import FastPass
from casemill_contracts.events.traffic import ImportClosed, ImportRemoved
from tests.support.labeling import send_labels
from tests.support.otlp import chat, export, span

START = datetime(2026, 3, 2, tzinfo=UTC)
KEPT = {"audit", "cursors", "installation", "outbox", "tokens", "guidelines", "lineage"}
OF_UNDOS = {"imports", "import_items", "import_undos", "drift_rewinds"}


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", sampling={"budget": 12}, labeling={"double_share": 0})


def row(number, minutes=None, **more):
    at = START + timedelta(minutes=number if minutes is None else minutes)
    said = {"prompt": f"Where is parcel {number}?", "response": "On its way."}
    return {"id": f"r{number}", "timestamp": at.isoformat(), "model": "m", **said, **more}


def day(hours, broken_from=99):
    """Forty requests an hour, most of which fail from some hour on."""
    numbers = (n for hour in hours for n in range(hour * 40, hour * 40 + 40))
    return [row(n, n * 1.5, error="Timeout" if n >= broken_from * 40 and n % 4 else None) for n in numbers]


@pytest.fixture
def run(casemill, tmp_path):
    def imported(rows, *options, name="day.jsonl", token=None):
        (path := tmp_path / name).write_text("".join(json.dumps(each) + "\n" for each in rows))
        done = casemill.cli("run", path, "--json", *options, token=token)
        assert done.code == 0, done.err
        return done.rows[0]

    return imported


def undo(casemill, import_id, *options):
    done = casemill.cli("imports", "undo", import_id, "--json", *options)
    assert done.code == 0, done.err
    casemill.settle()
    return done.rows[0]


def column(casemill, name, table):
    return sorted(each["v"] for each in casemill.store.query(f"SELECT {name} AS v FROM {table}"))


def filled(casemill):
    names = (each.table.name for each in casemill.store.tables)
    return {name for name in names if casemill.store.scalar(f"SELECT count() FROM {name}")} - KEPT - OF_UNDOS


def label(casemill, sample_id):
    send_labels(casemill, (sample_id, "pass", "ann"))
    casemill.settle()


@pytest.mark.trial
def test_an_undone_import_leaves_nothing_and_its_file_loads_as_in_a_fresh_store(casemill, run):
    rows = [*day(range(24), 18), {"request_id": "r1", "type": "rating", "value": 1, "comment": "Quick"}]
    rows.append(row(5000, timestamp="never"))
    with mock.patch.object(FastPass, "handle", autospec=True, side_effect=FastPass.handle) as fast:
        first = run(rows, name="ann@example.org.jsonl")
    samples, alerts = column(casemill, "sample_id", "samples"), column(casemill, "alert_id", "alerts")
    assert alerts
    label(casemill, samples[0])
    casemill.api.post(f"/v1/drift/alerts/{alerts[0]}/acknowledge", {"why": "Seen"})
    (listed,) = casemill.cli("imports", "list", "--json").rows
    id_ = first["import_id"]
    assert next(iter(listed.items())) == ("import_id", id_)
    assert (listed["requests"], listed["feedback"], listed["state"]) == (960, 1, "imported")
    assert "ann@" not in casemill.everything_stored()

    asked = casemill.cli("imports", "undo", id_)
    assert (asked.code, "labels" in asked.err) == (2, True)
    assert casemill.http.post(f"/v1/imports/history/{id_}/undo", json={}).status_code == 409
    receipt = undo(casemill, id_, "--yes")
    assert (receipt["requests"], receipt["work"]) == (960, {"labels": 1, "cases": 1, "alert_decisions": 1})
    assert filled(casemill) == set()
    assert '"r17"' not in casemill.everything_stored().replace("\\", "")
    assert column(casemill, "subject", "audit WHERE action = 'import.undo'") == [id_]

    casemill.commit(events=[event for call in fast.call_args_list for event in call.args[1]])  # as Kafka may
    assert filled(casemill) == set()

    again = run(rows)
    assert again | {"import_id": id_} == first
    assert column(casemill, "sample_id", "samples") == samples
    assert column(casemill, "alert_id", "alerts") == alerts
    (undo_id,) = column(casemill, "undo_id", "import_undos")
    now = casemill.clock()
    casemill.commit(events=[ImportRemoved(undo_id=undo_id, arrived=(START, now))])
    assert undo(casemill, id_) == receipt
    assert (len(column(casemill, "1", "requests")), column(casemill, "alert_id", "alerts")) == (960, alerts)


@pytest.mark.trial
def test_what_came_another_way_too_stays_and_erasures_and_withdrawals_hold(casemill, run):
    rating = {"request_id": "live", "type": "rating", "value": 0}
    casemill.api.post("/v1/requests", {"request_id": "live", "prompt": "Hello", "response": "Hi"})
    casemill.api.post("/v1/feedback", {"request_id": "r1", "type": "retry", "value": 1})
    casemill.api.post("/v1/traces", export(span(1, chat(), parent=9)))
    casemill.settle()
    added = export(span(2, chat("A quokka?", "No."), parent=9, start=5))
    rows = [row(1), row(2), row(3), row(4), rating]
    first, second = run([*rows, added])["import_id"], run([row(2), row(5), rating])["import_id"]
    assert column(casemill, "model_calls", "requests WHERE trace_id != ''") == [2]
    assert casemill.cli("erase", "--request", "r3", "--yes").code == 0
    (leaky,) = column(casemill, "sample_id", "samples WHERE request_id = 'r4'")
    send_labels(casemill, (leaky, "privacy", "ann"))

    receipt = undo(casemill, first, "--yes")
    assert (receipt["requests"], receipt["kept_requests"], receipt["shared_with"]) == (2, 2, [second])
    assert column(casemill, "request_id", "requests WHERE trace_id = ''") == ["live", "r2", "r5"]
    assert column(casemill, "model_calls", "requests WHERE trace_id != ''") == [1]
    assert "quokka" not in casemill.everything_stored()
    assert column(casemill, "type", "feedback") == ["rating", "retry"]
    undo(casemill, second)
    assert column(casemill, "origin", "requests") == ["live", "live"]
    assert column(casemill, "type", "feedback") == ["retry"]

    assert run(rows)["dropped"] == 1
    assert column(casemill, "sample_id", "withdrawals") == [leaky]

    spans = [export(span(1, chat(), trace="cd" * 16), resource={"host.name": "h"})]
    wrong, _ = run(spans, "--app", "wrong")["import_id"], run(spans, "--app", "right")
    undo(casemill, wrong)
    assert column(casemill, "app", f"samples WHERE request_id = '{'cd' * 16}'") == ["right"]


@pytest.mark.trial
def test_frames_and_series_that_imports_share_are_fitted_to_what_is_left(casemill, run):
    # A client that names no import, and is cut off before it closes.
    rows = [{**row(n), "request_id": f"x{n}", "feedback": {"rating": 0}} for n in range(1000, 1060)]
    cut_off = casemill.as_role("ingest").post("/v1/imports/rows", rows)["import_id"]
    run(day(range(24)))
    assert [each["state"] for each in casemill.cli("imports", "list", "--json").rows] == ["imported", "open"]
    kept = column(casemill, "sample_id", "draws WHERE purpose = 'estimate' AND request_id LIKE 'r%'")
    label(casemill, kept[0])
    later = run(day(range(24, 30), 25))["import_id"]
    assert column(casemill, "windows", "drift_series") == [30]

    with mock.patch.object(Plan, "forget", side_effect=RuntimeError):
        failed = casemill.cli("imports", "undo", cut_off)
    assert (failed.code, "redrive" in failed.err) == (5, True)
    assert casemill.http.post("/v1/imports/rows", json=[row(1)]).status_code == 503
    assert casemill.cli("dead-letters", "redrive").code == 0
    assert undo(casemill, cut_off)["requests"] == 60
    assert sum(column(casemill, "requests", "drift_profiles")) == 1200
    assert column(casemill, "signal", "alerts") == ["error"]
    weights = column(casemill, "1 / inclusion_probability", "draws WHERE purpose = 'estimate'")
    assert sum(weights) == pytest.approx(1200) == sum(column(casemill, "population", "frames"))
    assert set(kept) <= set(column(casemill, "sample_id", "draws"))
    assert column(casemill, "sample_id", "labels") == kept[:1]
    assert column(casemill, "rated", "frame_ratings") == []

    undo(casemill, later)
    casemill.commit(events=[ImportClosed(closed_at=casemill.clock())])
    assert (column(casemill, "windows", "drift_series"), column(casemill, "1", "alerts")) == ([24], [])


@pytest.mark.trial
def test_an_alert_that_goes_takes_its_unlabeled_draws_from_a_later_import(casemill, run):
    first = run(day(range(24)))["import_id"]
    run(day(range(24, 28), 24))
    drawn = "draws WHERE source_kind = 'alert'"
    only = f"{drawn} AND sample_id NOT IN (SELECT sample_id FROM draws WHERE purpose = 'estimate')"
    labeled, *others = sorted(set(column(casemill, "sample_id", only)))
    label(casemill, labeled)
    alerts = len(column(casemill, "1", "alerts"))

    assert (undo(casemill, first, "--yes")["alerts"], column(casemill, "1", "alerts")) == (alerts, [])
    assert set(column(casemill, "sample_id", drawn)) == {labeled}
    for table in "samples", "tasks":
        assert set(column(casemill, "sample_id", table)) & {labeled, *others} == {labeled}
    assert others
    assert len(column(casemill, "1", "requests")) == 160


@pytest.mark.trial
def test_a_sender_undoes_only_its_own_imports_and_no_ones_work(casemill, run):
    own, other = (casemill.token_for(name, "ingest", [name]) for name in ("acme", "zeta"))
    id_ = run([row(1)], token=own)["import_id"]
    assert casemill.cli("imports", "list", "--json", token=other).rows == []
    assert "No import has" in casemill.cli("imports", "undo", id_, token=other).err
    assert "role admin" in casemill.cli("imports", "undo", id_, token=casemill.token_for("all", "ingest")).err
    assert casemill.cli("imports", "undo", id_, token=own).code == 0
    assert casemill.client(own).post(f"/v1/imports/rows?import_id={id_}", json=[row(2)]).status_code == 409

    id_ = run([row(1)], token=own)["import_id"]
    label(casemill, column(casemill, "sample_id", "samples")[0])
    assert "role admin" in casemill.cli("imports", "undo", id_, "--yes", token=own).err
    assert column(casemill, "request_id", "requests") == ["r1"]
