"""What users stored with format 1 opens whole. Commit d632dda wrote `format_1/`; never write it again.

`folders.tar.xz` holds one data folder at two moments, without its key. All of its data is invented.

- `stopped` has rows in every table: live and imported requests (native, GenAI and OpenInference), feedback,
  frames, samples, labels (agreed, disputed, adjudicated), a withdrawal, cases (labelled, written, derived,
  edited, retired), corpora, snapshots with a holdout, runs, a shadow, judges and their jobs, reports,
  releases, drift alerts and a pin, tokens, a finished erasure, data faults and a dead letter.
- `killed` is the same folder after more work and a SIGKILL. Its outbox has an unhandled event of every
  type that passes through an outbox.

`answers.json` is what the API said of `stopped`, in the order of asking, and `tables.json` sums up its tables.
`events.jsonl` has the bytes of the events that wait in `killed`, and of the types that only Kafka carries.
`notes.json` has two requests as they were sent, and the ids of the work that the kill cut short.

The application's clock stood in 2090 and is set there again, so neither its retention nor the engine's TTLs
remove anything. `frame_ratings.counted_at`, which format 1 took from the engine's clock, was given that time too.
"""

import asyncio
import hashlib
import json
import signal
from pathlib import Path

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from casemill.platform.db.migrate import MIGRATIONS
from casemill.platform.settings.settings import Settings
from casemill.traffic.assembly.public import Arrivals, unpriced_models
from tests.e2e.upgrade.neighbours import URL, neighbours
from tests.e2e.upgrade.stored import (
    ANSWERS,
    FROZEN,
    NOTES,
    TABLES,
    TOPICS,
    ended,
    get,
    losses,
    opened,
    post,
    secret,
    settle,
    summary,
    unpacked,
)
from tests.support import migrating
from tests.support.clickhouse import Front, serving
from tests.support.tools import wait_until

EVENTS = [json.loads(line) for line in (FROZEN / "events.jsonl").read_bytes().splitlines()]


@pytest.fixture(autouse=True)
def outside():
    with neighbours() as server:
        server.studio_tasks = set(NOTES["studio_tasks"].values())
        yield server


@pytest.fixture
def casemill(tmp_path):
    with opened(unpacked("stopped", tmp_path), NOTES["now"]) as harness:
        assert settle(harness) == 1
        yield harness


def by_request(rows):
    return {row["request_id"]: row for row in rows}


def sampled(casemill, *request_ids):
    post(casemill, "/v1/samples", {"request_ids": request_ids})
    settle(casemill)
    samples = by_request(get(casemill, "/v1/samples"))
    return [samples[each] for each in request_ids]


def content(sample):
    return {name: sample[name] for name in ("messages", "tools", "retrievals", "user_id", "session_id")}


def as_format_1_redacted(request_id):
    return content(by_request(ANSWERS["/v1/samples"])[request_id])


def test_every_row_is_there_and_the_api_answers_as_format_1_did(casemill):
    assert {table: summary(casemill, table, old["columns"]) for table, old in TABLES.items()} == TABLES
    assert [loss for path, old in ANSWERS.items() for loss in losses(old, get(casemill, path), path)] == []


def test_requests_from_before_prices_do_not_make_their_model_an_unpriced_one(casemill):
    assert casemill.store.scalar("SELECT count() FROM steps WHERE input_tokens * output_tokens > 0")
    assert unpriced_models(casemill.store, Arrivals()) == []


@pytest.mark.trial
def test_processes_that_migrate_a_server_at_once_keep_every_row_though_some_are_killed(tmp_path):
    with serving(unpacked("stopped", tmp_path) / "clickhouse") as server:
        url = {"url": server.url}
        settings = Settings(data_dir=tmp_path, clickhouse=url)
        kills = (2, 3, 4, 9, -1, -1)  # among the writes by which the two tables of text are replaced
        processes = [migrating.start(settings, MIGRATIONS, killed_after=writes) for writes in kills]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
        assert [process.wait() for process in processes] == [*4 * [-signal.SIGKILL], 0, 0]
        with opened(tmp_path, NOTES["now"], clickhouse=url) as casemill:
            for table in ("fragments", "conversations"):
                assert summary(casemill, table, TABLES[table]["columns"]) == TABLES[table]
                sql = "SELECT partition_key FROM system.tables WHERE startsWith(name, {name:String})"
                assert casemill.store.query(sql, name=table) == [{"partition_key": "expires_at"}]


def test_tokens_placeholders_tombstones_and_dead_letters_still_work(casemill):
    app, mobile, revoked = (casemill.client(f"cm_{secret(name)}") for name in ("app", "mobile-team", "gone"))
    assert [each.get("/v1/requests").status_code for each in (app, revoked)] == [403, 401]
    assert {json.loads(row)["tenant"] for row in mobile.get("/v1/requests").content.splitlines()} == {
        "mobile"
    }

    old = NOTES["personal"]
    reply = app.post("/v1/requests", json=[old, old | {"request_id": "new"}, NOTES["erased"]]).json()
    assert (reply["repeated"], reply["conflicts"], reply["rejected"]) == (1, [], [])
    assert [each["position"] for each in reply["dropped"]] == [3]
    post(casemill, "/v1/dead-letters/redrive")
    assert settle(casemill) == 0

    before = [row["request_id"] for row in ANSWERS["/v1/requests?app=shop"]]
    after = [row["request_id"] for row in get(casemill, "/v1/requests?app=shop")]
    assert sorted(after) == sorted([*before, "new", "dead-letter"])
    [sample] = sampled(casemill, "new")
    assert losses(as_format_1_redacted("samovar"), sample) == []
    assert "<EMAIL_ADDRESS_" in sample["messages"][1]["content"]


def test_reports_and_runs_verify_and_a_snapshot_replays_to_the_same_verdict(casemill):
    for listed in ANSWERS["/v1/reports"]:
        body = get(casemill, f"/v1/reports/{listed['report_id']}")
        del body["report_id"], body["report_hash"], body["standing"]
        written = json.dumps(body, sort_keys=True, separators=(",", ":"))
        assert hashlib.sha256(written.encode()).hexdigest() == listed["report_hash"]

    [passed] = (each for each in ANSWERS["/v1/reports"] if each["run_id"] and each["verdict"] == "PASS")
    old = ANSWERS[f"/v1/reports/{passed['report_id']}"]
    # Another policy makes the gate read the results again, and check each against its hash.
    again = post(casemill, "/v1/reports", {"run_id": passed["run_id"], "policy": {"margin": 0.5}})
    assert again["report_id"] != old["report_id"]
    assert losses({name: old[name] for name in ("verdict", "results_hash", "source")}, again) == []

    baseline, candidate = ({"base_url": f"{URL}/v1", "model": model} for model in ("curt", "careful"))
    order = {"set": "regression", "baseline": baseline, "candidate": candidate, "policy": {"margin": 0.4}}
    run = ended(casemill, post(casemill, "/v1/runs", order)["run_id"])
    new = post(casemill, "/v1/reports", {"run_id": run["run_id"]})
    assert new["source"]["snapshot_id"] == old["source"]["snapshot_id"]
    assert losses({name: old[name] for name in ("verdict", "cases", "paired")}, new) == []


def parts_holding(casemill, words):
    """Each part's table and folder. Parts are compressed, so no search of files would do."""
    tables = casemill.store.query(
        "SELECT DISTINCT table FROM system.parts WHERE database = currentDatabase() AND active"
    )
    holding = " UNION ALL ".join(
        f"SELECT '{table}' AS table, _part AS name FROM {table} WHERE toString(tuple(*)) LIKE '%{words}%'"
        for table in (row["table"] for row in tables)
    )
    sql = f"SELECT table, path FROM system.parts WHERE (table, name) IN ({holding}) SETTINGS final = 0"
    return [(row["table"], Path(row["path"])) for row in casemill.store.query(sql)]


def test_a_user_is_erased_from_the_disk(casemill):
    words = "order 1042 came broken"
    parts = parts_holding(casemill, words)
    assert {table for table, _ in parts} >= {"fragments", "conversations", "samples", "cases", "run_cases"}

    [receipt] = casemill.cli("erase", "--user", NOTES["personal"]["user_id"], "--yes", "--json").rows

    assert (receipt["state"], receipt["requests"]) == ("erased", 2)
    assert [folder for _, folder in parts if folder.exists()] == []
    assert parts_holding(casemill, words) == parts_holding(casemill, NOTES["personal"]["request_id"]) == []
    assert parts_holding(casemill, "Which courier carries") != []


def test_an_erasure_by_format_1_loses_its_plain_ids_and_lets_in_what_is_new(casemill):
    erased = NOTES["erased"]
    assert {table for table, _ in parts_holding(casemill, "zeppelin")} >= {"lineage", "outbox"}
    story = [row["made_id"] for row in get(casemill, "/v1/lineage?id=zeppelin")]

    undated = erased | {"timestamp": None}
    rows = [undated, undated | {"app": "another"}, undated | {"request_id": None}]
    assert len(post(casemill, "/v1/imports/rows", rows)["dropped"]) == 3
    post(casemill, "/v1/imports/close")
    settle(casemill)

    assert parts_holding(casemill, "zeppelin") == []
    assert [row["made_id"] for row in get(casemill, "/v1/lineage?id=zeppelin")] == story
    rows = [undated | {"request_id": "back"}, erased | {"user_id": "another", "session_id": None}]
    assert post(casemill, "/v1/imports/rows", rows)["accepted"] == 2
    settle(casemill)
    assert len(sampled(casemill, "back", "zeppelin")) == 2


def assert_that_the_waiting_events_were_handled(casemill, outside):
    assert settle(casemill) == 1  # format 1's own dead letter
    requests = by_request(get(casemill, "/v1/requests?app=shop"))
    samples, cases = by_request(get(casemill, "/v1/samples")), by_request(get(casemill, "/v1/cases"))
    tasks, frames = get(casemill, "/v1/tasks"), get(casemill, "/v1/frames")
    reports = get(casemill, f"/v1/reports?run_id={NOTES['finished_run']}")
    erasure = get(casemill, f"/v1/erasures/{NOTES['ordered_erasure']}")
    outputs = casemill.store.query("SELECT output_id, request_id FROM blind_outputs")
    queued = {task["output_id"] for task in tasks}
    found = {
        "fragment_stored": [requests["unassembled"][name] for name in ("model_calls", "tools", "tenant")],
        "import_closed": (
            [frame["population"] for frame in frames if frame["origin"] == "import"],
            get(casemill, "/v1/drift/imports/latest")["requests"],
        ),
        "seal_requested": len([frame for frame in frames if frame["origin"] == "live"]),
        "draw_requested": "to-mirror" in by_request(get(casemill, "/v1/draws?purpose=shadow")),
        "sample_drawn": samples["drawn"]["messages"][1]["content"].partition(".")[0],
        "sample_ready": by_request(tasks)["ready"]["state"],
        "label_accepted": cases["charged"]["state"],
        "label_reopened": cases["stock"]["state"],
        "sample_withdrawn": cases["teapot"]["state"],
        "corpus_added": cases["returns"]["state"],
        "run_finished": [(report["verdict"], report["cases"]) for report in reports],
        "output_queued": [row["request_id"] for row in outputs if row["output_id"] not in queued],
        "erasure_ordered": (erasure["state"], "gift-wrap" in requests),
        "samples_erased": outside.studio_tasks,
    }
    assert found == {
        "fragment_stored": [2, ["get_order"], "mobile"],
        "import_closed": ([12, 300], 12),
        "seal_requested": 2,
        "draw_requested": True,
        "sample_drawn": as_format_1_redacted("samovar")["messages"][1]["content"].partition(".")[0],
        "sample_ready": "created",
        "label_accepted": "accepted",
        "label_reopened": "in_review",
        "sample_withdrawn": "retired",
        "corpus_added": "rejected",
        # One of the run's 12 samples was withdrawn after it ended.
        "run_finished": [("INCOMPLETE", 11)],
        "output_queued": ["teapot"],
        "erasure_ordered": ("erased", False),
        "samples_erased": {NOTES["studio_tasks"]["timeout"]},
    }


@pytest.mark.trial
def test_events_that_wait_in_the_outbox_are_handled(tmp_path, outside):
    with opened(unpacked("killed", tmp_path), NOTES["now"]) as casemill:
        assert_that_the_waiting_events_were_handled(casemill, outside)

        # A step under a new name would leave its old cursor behind, and read the outbox from the start.
        cursors = {row["step"]: row["position"] for row in casemill.store.query("SELECT * FROM cursors")}
        heads = casemill.store.query("SELECT topic, max(position) AS head FROM outbox GROUP BY topic")
        readers = [(step, row["head"]) for row in heads for step in steps_of(row["topic"])]
        assert len({step for step, _ in readers}) == TABLES["cursors"]["rows"]
        assert [step for step, head in readers if cursors[step] < head] == []

        # Only a server's ticks take up a run or a job that another process asked for.
        post(casemill, "/v1/dead-letters/redrive")
        casemill.tick()
        run = ended(casemill, NOTES["requested_run"])
        assert (run["state"], run["candidate"]["statuses"]) == ("completed", {"failed": 2})
        job = f"/v1/judge-jobs/{NOTES['requested_job']}"
        wait_until(lambda: get(casemill, job)["state"] != "running", "the judge")
        assert get(casemill, job)["state"] == "completed"


def steps_of(topic):
    return TOPICS[topic]["steps"] if topic in TOPICS else ()


def first_partitions(kafka):
    """For each of format 1's consumer groups, the first partition of each topic that it read."""
    # These have joined this topic since, and the stand-in for their past must not be a dead letter.
    groups = {
        f"{kafka.prefix}casemill.{step}": [TopicPartition(f"{kafka.prefix}casemill.imports", 0)]
        for step in ("redaction.deep", "drift.fast", "drift.paging", "topics")
    }
    for topic in TOPICS:
        for step in steps_of(topic):
            groups.setdefault(f"{kafka.prefix}casemill.{step}", []).append(
                TopicPartition(kafka.prefix + topic, 0)
            )
    return groups


async def leave_as_format_1_did(kafka):
    """Each group has passed one undecodable record, which a group with another name would meet."""
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.brokers)
    await admin.start()
    sizes = {name: kafka.partitions if topic["partitioned"] else 1 for name, topic in TOPICS.items()}
    await admin.create_topics([NewTopic(kafka.prefix + name, size, 1) for name, size in sizes.items()])
    await admin.close()
    async with AIOKafkaProducer(bootstrap_servers=kafka.brokers) as producer:
        for topic in filter(steps_of, TOPICS):
            await producer.send_and_wait(kafka.prefix + topic, b"passed", partition=0)
        for event in filter(lambda event: steps_of(event["topic"]), EVENTS):
            await producer.send_and_wait(
                kafka.prefix + event["topic"],
                event["value"].encode(),
                event["key"].encode() or None,
                partition=0,
                headers=[("traceparent", event["traceparent"].encode())],
            )
    for group, partitions in first_partitions(kafka).items():
        async with AIOKafkaConsumer(
            bootstrap_servers=kafka.brokers, group_id=group, enable_auto_commit=False
        ) as consumer:
            consumer.assign(partitions)
            await consumer.commit(dict.fromkeys(partitions, 1))


async def groups_behind(kafka):
    """Those that have not passed format 1's events."""
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.brokers)
    await admin.start()
    topics, behind = [kafka.prefix + event["topic"] for event in EVENTS], []
    for group, partitions in first_partitions(kafka).items():
        offsets = await admin.list_consumer_group_offsets(group)
        behind += [(group, each) for each in partitions if offsets[each].offset <= topics.count(each.topic)]
    await admin.close()
    return behind


async def published(kafka, topic):
    partitions = [TopicPartition(kafka.prefix + topic, number) for number in range(kafka.partitions)]
    async with AIOKafkaConsumer(bootstrap_servers=kafka.brokers, auto_offset_reset="earliest") as consumer:
        consumer.assign(partitions)
        count = sum((await consumer.end_offsets(partitions)).values())
        return [json.loads((await consumer.getone()).value) for _ in range(count)]


@pytest.fixture
def killed_server(tmp_path):
    """The killed store behind HTTP. On Kafka nothing reads its outbox."""
    server = Front(unpacked("killed", tmp_path) / "clickhouse")
    server.start()
    yield server
    server.kill()


@pytest.mark.trial
def test_events_that_wait_on_kafka_are_handled_by_the_same_groups(tmp_path, kafka, killed_server, outside):
    asyncio.run(leave_as_format_1_did(kafka))

    with opened(tmp_path, NOTES["now"], kafka=kafka, clickhouse={"url": killed_server.url}) as casemill:
        assert_that_the_waiting_events_were_handled(casemill, outside)
        assert asyncio.run(groups_behind(kafka)) == []

        requests = by_request(get(casemill, "/v1/requests?app=shop"))
        assert [requests[name]["feedback"] for name in ("raw", "collected")] == [{"rating": 0}, {"rating": 1}]
        native, spans = sampled(casemill, "raw", "raw-spans")
        assert losses([as_format_1_redacted("samovar"), as_format_1_redacted("agent")], [native, spans]) == []

    # Users' own programs read this topic.
    [old] = (json.loads(event["value"]) for event in EVENTS if event["topic"] == "casemill.requests")
    assert losses(old, by_request(asyncio.run(published(kafka, "casemill.requests")))["raw"]) == []


@pytest.mark.trial
def test_what_format_1_imported_is_one_import_that_can_be_undone(casemill):
    def stored(origin):
        return casemill.store.scalar(
            "SELECT count() FROM requests WHERE origin = {origin:String}", origin=origin
        )

    live, path = stored("live"), "/v1/imports/history/imp_earlier"
    earlier = get(casemill, path)
    assert (earlier["requests"], earlier["feedback"], earlier["state"]) == (300, 30, "imported")
    post(casemill, f"{path}/undo", {"discard_work": True})
    settle(casemill)
    assert get(casemill, path)["state"] == "undone"
    assert (stored("live"), stored("import"), get(casemill, "/v1/imports")["feedback"]) == (live, 0, 0)
    assert casemill.store.scalar("SELECT count() FROM frames WHERE origin = 'import'") == 0
