"""Words that redaction missed, from the flag to their removal."""

import base64
import json
import logging
import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from casemill.admin.erasure.leaks import holds
from casemill.admin.erasure.leaks.rate import rate_of
from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Context
from casemill.review.labeling.public import Drawn, RemoteTask
from casemill.review.labeling.tables.remote_tasks import copies_to_delete
from casemill.review.labeling.tables.tasks import task_id
from tests.support.erasure import folders_holding, load, request
from tests.support.labeling import Person, send_labels, task_of
from tests.support.replay import ended, engine_file

WORD, CHINESE = "zq7vorn", "胖墩儿"
ENCODED = base64.b64encode(f"the {WORD} account".encode()).decode()
CALL = {
    "id": "1",
    "function": {
        "name": "find",
        "arguments": json.dumps({"tag": f"\n{WORD}", "also": CHINESE, "blob": ENCODED}),
    },
}
TRAFFIC = [
    request("seen", "u1", f"Is the {WORD} parcel here? 这个{CHINESE}在哪里"),
    request("cased", "u2", f"Cancel the {WORD.upper()} order for a blue kettle.", attributes={"tag": WORD}),
    request("clean", "u3", "When do you open on public holidays?"),
]
UNSAMPLED = [
    request("tool", "u4", "")
    | {"messages": [{"role": "user", "content": "Find it"}, {"role": "assistant", "tool_calls": [CALL]}]},
    request("commented", "u5", "Do you sell lamps?"),
    {"request_id": "commented", "type": "rating", "value": 0, "comment": f"You lost the {WORD} box again"},
]


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})


def send(casemill, *records):
    for record in records:
        casemill.api.post("/v1/requests" if "messages" in record else "/v1/feedback", [record])
    casemill.settle()


def sample_ids(casemill):
    return {row["request_id"]: row["sample_id"] for row in casemill.api.rows("/v1/requests")}


def readable(casemill):
    return {name for name in sample_ids(casemill) if casemill.cli("requests", "text", name).code == 0}


def exported(casemill):
    return {row["request_id"]: row for row in casemill.api.rows("/v1/samples")}


def found_by(casemill, phrase):
    return {row["request_id"] for row in casemill.cli("requests", "list", "--search", phrase, "--json").rows}


def holds_words(text):
    return any(each in text.lower() for each in (WORD, ENCODED.lower(), CHINESE, json.dumps(CHINESE)[1:-1]))


@pytest.mark.trial
def test_flagged_words_are_withheld_then_removed_everywhere_and_the_samples_return(casemill, caplog):
    caplog.set_level(logging.INFO)
    api = casemill.api
    load(casemill, TRAFFIC)
    send(casemill, *UNSAMPLED)
    ids = sample_ids(casemill)
    said = {
        "must_say": WORD,
        "note": f"Who is {WORD}?",
        "corrected_answer": f"The {WORD} order is cancelled.",
    }
    send_labels(casemill, (ids["cased"], "fail", "bo", said), (ids["clean"], "pass", "bo"))
    casemill.settle()
    snapshot = api.post("/v1/snapshots", {"alias": "main"})["snapshot_id"]
    with scripted_engine(lambda asked: asked["messages"][-1]["content"]) as server:
        run = api.post("/v1/runs", {"set": "main", "candidate": engine_file(server)})["run_id"]
        ended(api, run)
    assert {result["request_id"] for result in api.rows(f"/v1/runs/{run}/results")} == {"cased", "clean"}
    report = api.post("/v1/reports", {"run_id": run})["report_id"]
    copy = RemoteTask(server="studio", project=1, task_id=task_id(ids["seen"]), sample_id=ids["seen"])
    casemill.commit([copy])
    draws, folders = casemill.store.query("SELECT * FROM draws ORDER BY ALL"), folders_holding(casemill, WORD)
    # As another process has it, which only the store can tell.
    other = Context(
        **{
            name: vars(casemill.context)[name]
            for name in ("settings", "store", "key", "now", "metrics", "answers")
        }
    )
    assert other.redactor.text(WORD) == WORD

    ada = Person(casemill, "ada")
    assert ada.take() == ids["seen"]
    ada.do("privacy-flag", {"kind": "identifier", "words": [WORD, CHINESE]})

    assert readable(casemill) == {"clean"}
    assert set(exported(casemill)) == {"clean"}
    assert found_by(casemill, "kettle") == found_by(casemill, "lost the") == set()
    assert ada.take() is None
    assert sorted(draw["text"] for draw in api.rows("/v1/draws")) == ["flagged", "flagged", "ready"]
    assert "1 flag of personal data" in casemill.http.get("/labeling/queue").text
    assert [case["request_id"] for case in api.rows("/v1/snapshots/main/cases")] == ["clean"]
    assert {result["request_id"] for result in api.rows(f"/v1/runs/{run}/results")} == {"clean"}
    send(casemill, request("meanwhile", "u6", f"Any news of {WORD}, the green teapot?"))
    api.post("/v1/samples", {"request_ids": ["meanwhile"]})
    casemill.settle()
    assert found_by(casemill, "teapot") == set()
    assert set(exported(casemill)) == {"clean"}

    [leak] = casemill.cli("leaks", "list", "--json").rows
    assert (leak["requests"], leak["samples"], leak["broad"], leak["flagged_by"]) == (5, 3, False, "ada")
    assert f"<mark>{CHINESE}</mark>" in casemill.http.get(f"/leaks/{leak['leak_id']}").text
    rate = casemill.cli("leaks", "rate", "--json").rows[0]
    assert (rate["read"], rate["leaks"], rate["undecided"]) == (3, 1, 1)
    declined = casemill.cli("leaks", "confirm", leak["leak_id"], stdin="n\n")
    assert (declined.code, f"[[{WORD}]]" in declined.err) == (2, True)

    [done] = casemill.cli("leaks", "confirm", leak["leak_id"], "--yes", "--json").rows
    assert done["state"] == "removed"
    assert done["rows"].keys() >= {
        "fragments",
        "conversations",
        "samples",
        "comments",
        "labels",
        "cases",
        "run_cases",
        "requests",
    }
    searched = [
        casemill.store.query(f"SELECT searched FROM {each} SETTINGS final = 0")
        for each in ("samples", "conversations")
    ]
    mutations = casemill.store.query("SELECT command FROM system.mutations")
    assert not holds_words(f"{casemill.everything_stored()}{searched}{mutations}{caplog.text}")
    assert not any(folder.exists() for folder in folders)
    assert not holds_words(other.redactor.text(f"{WORD} {CHINESE}"))

    assert readable(casemill) == set(sample_ids(casemill))
    assert set(exported(casemill)) == {"seen", "cased", "clean", "meanwhile"}
    assert casemill.store.query("SELECT * FROM draws WHERE request_id != 'meanwhile' ORDER BY ALL") == draws
    assert {ada.label_next("pass") for _ in "12"} == {ids["seen"], sample_ids(casemill)["meanwhile"]}
    assert task_of(casemill, ids["cased"])["state"] == "accepted"
    assert [each.task_id for each in copies_to_delete(casemill.store, "studio")] == [copy.task_id]
    rate = casemill.cli("leaks", "rate", "--json").rows[0]
    assert (rate["read"], rate["leaks"], rate["undecided"]) == (3, 2, 0)

    # What was hashed misses the case as after an erasure, and the case itself lives on.
    casemill.settle()
    assert api.get(f"/v1/snapshots/{snapshot}")["missing_cases"] == 1
    assert api.post("/v1/snapshots", {"alias": "main"})["cases"] == 4
    marks = api.get(f"/v1/reports/{report}")["standing"]["marks"]
    assert [(each["kind"], each["unsound"]) for each in marks] == [("not_reproducible", False)]

    load(casemill, TRAFFIC)
    send(casemill, *UNSAMPLED, request("later", "u7", f"{WORD.title()} again, {CHINESE}"))
    assert not holds_words(casemill.everything_stored())

    # A stalled process writes what it had read before the removal.
    casemill.store.execute(
        f"INSERT INTO comments (feedback_id, arrived_at, comment) VALUES ('late', now(), '{WORD}')"
    )
    casemill.clock.advance(minutes=11)
    casemill.tick()
    assert not holds_words(casemill.everything_stored())

    assert casemill.cli("leaks", "reject", leak["leak_id"]).code == 2
    assert "stopped" in casemill.cli("leaks", "stop", leak["leak_id"]).out
    send(casemill, request("after", "u8", f"Is {WORD} a product?"))
    assert WORD in casemill.cli("requests", "text", "after").out


@pytest.mark.trial
def test_a_wrong_flag_keeps_to_its_tenant_needs_a_second_look_and_is_undone_by_rejecting_it(
    casemill, monkeypatch
):
    api = casemill.api
    tenants = ["acme"] * 10 + ["other"]
    load(
        casemill,
        [request(f"r{n}", f"u{n}", f"Is {WORD} {n} in stock?", tenant=t) for n, t in enumerate(tenants)],
    )
    send(casemill, request("unsampled", "u", f"And {WORD}?", tenant="acme"))
    ids, before = sample_ids(casemill), exported(casemill)
    limited = casemill.token_for("cy", "curator", ["acme"])

    def flag(id_, words):
        return casemill.cli("leaks", "flag", id_, "--json", token=limited, stdin=words)

    refused = [flag("r0", each) for each in ("the", "zq7", "never9said", " ", "")] + [flag("r10", WORD)]
    assert [each.code for each in refused] == [2] * 6
    assert casemill.http.post(f"/v1/tasks/{ids['r0']}/privacy-flag", json={"words": [" "]}).status_code == 400
    assert exported(casemill) == before

    # As in a large store, whose search is still under way.
    monkeypatch.setattr(holds, "_QUICK_BYTES", 0)
    with monkeypatch.context() as stalled:
        stalled.setattr("casemill.admin.erasure.leaks.stage.LeakRemover._advance", lambda *_: None)
        [first], [again] = (flag("r0", WORD).rows for _ in "12")
        assert first == again
        assert set(exported(casemill)) == readable(casemill) == {"r10"}
        assert "just flagged" in casemill.cli("requests", "list", "--search", f"and {WORD}").err
        early = casemill.cli("leaks", "confirm", first["leak_id"], "--yes", "--anyway")
        assert "still being searched" in early.err
    casemill.tick()
    assert casemill.cli("leaks", "reject", first["leak_id"], token=limited).code == 2
    assert "12 of 12 requests" in casemill.cli("leaks", "confirm", first["leak_id"], "--yes").err

    # A label that is accepted meanwhile makes its case once the sample is back.
    send_labels(casemill, (ids["r1"], "pass", "bo"))
    casemill.settle()
    assert list(api.rows("/v1/cases")) == []
    assert [casemill.cli("leaks", "reject", first["leak_id"]).code for _ in "12"] == [0, 0]
    assert exported(casemill).items() >= before.items()
    assert readable(casemill) == set(ids)
    assert [case["sample_id"] for case in api.rows("/v1/cases")] == [ids["r1"]]
    assert casemill.cli("leaks", "confirm", first["leak_id"], "--yes", "--anyway").code == 2
    assert api.post(f"/v1/tasks/{ids['r0']}/privacy-flag", {"words": WORD})["leak_id"] != first["leak_id"]


@pytest.mark.trial
def test_written_cases_passages_and_attributes_are_withheld_and_a_note_is_no_leak(casemill, tmp_path):
    api = casemill.api
    tagged = [request(f"t{n}", "u", "Do you sell lamps?", attributes={"tag": WORD}) for n in range(2)]
    load(casemill, [TRAFFIC[0], *tagged])
    ids = sample_ids(casemill)
    send_labels(casemill, (ids["t0"], "pass", "bo", {"note": f"As for {WORD}"}), (ids["t1"], "pass", "bo"))
    copied = "How long does a standard delivery to the northern islands usually take in winter?"
    corpus = json.dumps({"text": copied.replace("in winter", f"in {WORD} winter")})
    assert casemill.cli("corpus", "add", "sft", "-", "--use", "training", stdin=corpus).code == 0

    def write(**inputs):
        rows = [{"id": id_, "input": text, "outcomes": ["answer"]} for id_, text in inputs.items()]
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return casemill.cli("cases", "import", str(tmp_path / "cases.jsonl"))

    write(mine=f"Where is the {WORD} kettle?", other="Can I pay by cheque?", copied=copied)
    api.post("/v1/snapshots", {"alias": "main"})
    with scripted_engine(lambda asked: asked["messages"][-1]["content"]) as server:
        run = api.post("/v1/runs", {"set": "main", "candidate": engine_file(server)})["run_id"]
        ended(api, run)
    places = {
        *("/cases/mine", "/v1/cases/mine", "/v1/cases/copied", "/v1/snapshots/main/cases"),
        *(f"/runs/{run}", f"/v1/runs/{run}/results", f"/runs/{run}/cases/mine"),
        *("/v1/requests", "/v1/requests/t1", "/requests/t1", "/v1/summary?by=attributes.tag"),
    }

    def showing():
        return {place for place in places if WORD in casemill.http.get(place).text}

    assert showing() == places
    first = api.post("/v1/leaks", {"id": "seen", "words": WORD})["leak_id"]
    assert showing() == set()
    assert "withheld for now" in casemill.http.get("/cases/mine").text
    assert "1 written case" in casemill.cli("leaks", "show", first).out
    assert write(mine="Another question", new=f"Is {WORD} open?").err.count("flagged words") == 2
    api.post("/v1/snapshots", {"alias": "meanwhile"})
    assert [case["case_id"] for case in api.rows("/v1/snapshots/meanwhile/cases")] == ["other"]

    casemill.cli("leaks", "reject", first)
    assert showing() == places
    second = api.post("/v1/leaks", {"id": "seen", "words": WORD})["leak_id"]
    assert casemill.cli("leaks", "confirm", second, "--yes").code == 0
    assert showing() == set()
    assert "kettle" in casemill.cli("cases", "show", "mine").out
    rate = api.get("/v1/leak-rate")
    assert (rate["read"], rate["leaks"]) == (3, 1)


def test_the_rate_is_weighted_and_its_interval_covers_with_a_queue_half_worked():
    """Leaks are commoner in the small stratum, which is drawn far more often."""
    strata = {"complaint": (1000, 0.3), "control": (9000, 0.03)}
    pools = [
        SimpleNamespace(name=name, pool=name, risk="", population=size) for name, (size, _) in strata.items()
    ]
    frame = SimpleNamespace(frame_id="f", window_start=datetime(2024, 1, 1, tzinfo=UTC), strata=pools)
    rates = []
    for dice in map(random.Random, range(100)):
        draws, flagged, cleaned = [], set(), set()
        for name, (_, share) in strata.items():
            for rank in range(200):
                id_, leaks = f"{dice.getrandbits(64):x}", dice.random() < share
                is_read, by_itself = rank < 100, dice.random() < 0.5
                if leaks:
                    (flagged if is_read and by_itself else cleaned).add(id_)
                labelled = is_read and id_ not in flagged
                draws.append(Drawn("f", name, rank / 200, labelled or None, sample_id=id_))
        rates.append(rate_of([frame], draws, set(), flagged, cleaned))

    assert {(rate.read, rate.requests, rate.gaps) for rate in rates} == {(200, 10_000, 0)}
    assert sum(rate.estimate for rate in rates) / 100 == pytest.approx(0.057, abs=0.005)
    assert sum(rate.low <= 0.057 <= rate.high for rate in rates) >= 93
