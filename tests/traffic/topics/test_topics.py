"""Topics on the real store and the real embedding model."""

import json
import threading
from unittest import mock

import pytest

from casemill.demo.engine import Fault, Reply, scripted_engine
from casemill.lib.errors import Unavailable
from casemill.platform.settings.settings import Settings
from casemill.traffic.topics import finding
from casemill.traffic.topics.tables import TopicRow, described
from tests.support.browser import console_page
from tests.support.harness import running
from tests.support.questions import asking, run_file, topics_by_subject
from tests.support.raw_api import Api
from tests.support.replay import engine_file, replayed
from tests.support.rows import request_row

FIRST = ("parcel", "password", "invoice")


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", sampling={"budget": 30})


def first_day(casemill, **fields):
    run_file(casemill, [row for subject in FIRST for row in asking(subject, 40, **fields)])
    found = topics_by_subject(casemill)
    assert sum(map(len, found.values())) == len(set().union(*found.values()) - {""})
    return found


def listed(casemill, *options):
    return {row["topic_id"]: row for row in casemill.cli("topics", "--json", *options).rows}


@pytest.mark.trial
def test_topics_keep_their_ids_and_a_new_one_is_marked_and_forgotten_with_its_import(casemill):
    before = first_day(casemill)
    topics = listed(casemill)
    assert sum(row["share"] for row in topics.values()) == pytest.approx(1)
    assert all("parcel" in topics[each]["words"] for each in before["parcel"])
    assert not any(row["is_new"] or row["moved"] for row in topics.values())

    run_file(casemill, asking("allergy", 60, day=1) + asking("parcel", 60, prefix="b", day=1))
    after, topics = topics_by_subject(casemill), listed(casemill, "--sort", "trend")
    assert {subject: after[subject] for subject in FIRST} == before
    assert {key for key, row in topics.items() if row["is_new"]} == after["allergy"]
    rising = next(iter(topics.values()))
    assert rising["topic_id"] in after["allergy"]
    assert rising["moved"]

    newest = next(
        row for row in casemill.cli("imports", "list", "--json").rows if "allergy" in json.dumps(row)
    )
    assert casemill.cli("imports", "undo", newest["import_id"], "--yes").code == 0
    assert topics_by_subject(casemill) == before
    assert "cake" not in casemill.everything_stored()


def test_live_requests_get_their_topic_at_once_and_earlier_ones_at_the_first_search(casemill):
    def send(rows):
        casemill.api.post(
            "/v1/requests", [{k: v for k, v in row.items() if k != "timestamp"} for row in rows]
        )
        casemill.settle()

    send(asking("parcel", 30))
    casemill.tick()
    assert "50 sessions" in casemill.cli("topics").err
    send(asking("invoice", 30))
    casemill.tick()
    found = topics_by_subject(casemill)
    assert "" not in found["parcel"] | found["invoice"]
    send(asking("parcel", 5, prefix="late"))
    assert topics_by_subject(casemill) == found
    assert len(casemill.cli("requests", "list", "--json").rows) == 65


def test_a_merged_topic_answers_to_its_own_name_everywhere(casemill):
    now = casemill.clock()
    for number, name in enumerate(("Post", "Billing"), 1):
        key = f"top_0000000{number}"
        topic = TopicRow(topic_id=key, number=number, embedder="", vector="", title=name, found_at=now)
        casemill.store.insert([topic, request_row(name, topic_id=key)])
    assert casemill.cli("topics", "merge", "billing", "POST").code == 0
    for name in ("billing", "post", "top_00000002"):
        rows = casemill.cli("requests", "list", "--json", "--where", f"topic={name}").rows
        assert [row["topic_id"] for row in rows] == ["top_00000001"] * 2
        found = casemill.http.get("/search", params={"q": name}, follow_redirects=True)
        assert found.url.path == "/topics/top_00000001"
    assert "Another topic has that name" in casemill.cli("topics", "rename", "post", "Billing").err
    assert casemill.cli("topics", "separate", "billing").code == 0
    assert len(casemill.cli("requests", "list", "--json", "--where", "topic=billing").rows) == 1


@pytest.mark.trial
def test_a_rename_and_a_merge_reach_every_view_and_a_stale_page_is_refused(casemill):
    found = first_day(casemill, tenant="acme")
    parcel, invoice = min(found["parcel"]), min(found["invoice"])
    sizes = {key: row["requests"] for key, row in listed(casemill).items()}
    name = "<b>Post</b> 快递"
    with console_page(casemill) as page:
        page.goto("/topics?since=all")
        page.get_by_role("link", name=listed(casemill)[parcel]["name"], exact=True).click()
        assert "parcel" in page.locator("a.opening").first.inner_text()
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Rename").click()
        page.get_by_role("heading", name=name).wait_for()

        page.goto(f"/topics/{invoice}")
        assert casemill.cli("topics", "rename", invoice, "Billing").code == 0
        page.get_by_label("Merge it into").select_option(parcel)
        page.get_by_role("button", name="Merge").click()
        page.get_by_text("Someone has changed this topic").wait_for()
        assert casemill.cli("topics", "merge", "billing", parcel).code == 0

        together = sizes[parcel] + sizes[invoice]
        assert listed(casemill)[parcel]["requests"] == together
        rows = casemill.cli("requests", "list", "--json", "--where", f"topic={name}").rows
        assert [row["topic_id"] for row in rows] == [parcel] * together
        slices = casemill.cli("requests", "summary", "--by", "topic", "--json").rows
        assert (slices[0]["slice"], slices[0]["requests"]) == (f"topic={parcel}", together)
        assert "No topic has that name" in casemill.cli("requests", "list", "--where", "topic=Biling").err
        queue = casemill.cli("team", "set-queue", "parcels", "--where", f"topic={name}", "--json").rows
        assert queue[0]["where"] == [f"topic={parcel}"]
        assert "into itself" in casemill.cli("topics", "merge", parcel, invoice).err
        assert "Another topic" in casemill.cli("topics", "rename", parcel, "BILLING").err

        page.goto(f"/requests?since=all&where=topic={invoice}")
        page.get_by_text(f"topic={name}").first.wait_for()
        page.goto(f"/search?q={name}")
        page.get_by_role("heading", name=name).wait_for()
        page.goto("/requests?since=all&where=topic=Biling")
        page.get_by_text("No topic has that name").wait_for()
        page.goto(f"/topics/{invoice}")
        with page.expect_navigation():
            page.get_by_role("button", name="Separate").click()
    assert {key: row["requests"] for key, row in listed(casemill).items()} == sizes

    own, other = (
        Api(casemill.client(casemill.token_for(each, "viewer", [each]))) for each in ("acme", "birch")
    )
    assert not any(row["words"] for row in own.get("/v1/topics")["topics"])
    assert "password" not in json.dumps(list(own.rows("/v1/topics/names")))
    assert other.get("/v1/topics")["topics"] == []


@pytest.mark.trial
def test_coverage_and_reports_are_by_topic_and_no_verdict_depends_on_one_unasked(casemill):
    found = first_day(casemill)
    cases = [
        {"id": f"c{n}", "input": text, "required": [{"type": "phrase", "text": "sorry"}]}
        for n, text in enumerate(("track my parcel delivery", "I forgot my login password"))
    ]
    casemill.api.post("/v1/cases", cases)
    assert casemill.cli("snapshot", "create", "main").code == 0
    coverage = {row["slice"]: row for row in casemill.api.get("/v1/snapshots/main/health")["coverage"]}
    assert all(coverage[f"topic={each}"]["gap"] for each in found["invoice"])
    assert sum(coverage[f"topic={each}"]["cases"] for each in found["parcel"]) == 1

    with scripted_engine(
        lambda request: Reply("sorry" * ("parcel" in json.dumps(request)) or "no")
    ) as engine:
        run = replayed(casemill.api, engine_file(engine), set="main")

    def judged(**policy):
        policy |= {"margin": None, "min_slice_pass_rate": 0.5}
        return casemill.api.post("/v1/reports", {"run_id": run["run_id"], "policy": policy})

    report = judged()
    failing = report["topics"][0]["name"]
    assert failing.removeprefix("topic=") in found["password"]
    assert (report["verdict"], judged(slice_floors={failing: 0.5})["verdict"]) == ("PASS", "FAIL")
    text = casemill.http.get(f"/v1/reports/{report['report_id']}/report.md").text
    assert listed(casemill)[failing.removeprefix("topic=")]["name"] in text


@pytest.mark.trial
def test_drift_names_the_topic_whose_requests_began_to_fail(casemill):
    rows = [row for subject in FIRST for row in asking(subject, 720)]
    for number, row in enumerate(rows):
        failing = (
            row["request_id"].startswith("invoice") and row["timestamp"] > "2026-03-02T18" and number % 2
        )
        row |= {"error": "Timeout"} if failing else {}
    run_file(casemill, rows)
    invoice = topics_by_subject(casemill)["invoice"]
    [alert] = [row for row in casemill.cli("drift", "--json").rows if row["signal"] == "error"]
    assert alert["slice"].removeprefix("topic=") in invoice
    assert "invoice" in alert["summary"]


def test_an_import_goes_through_without_the_model_and_the_list_says_why(casemill, monkeypatch):
    def unreachable(*_):
        raise Unavailable("The model could not be fetched.")

    with monkeypatch.context() as patch:
        patch.setattr(finding, "embedder", unreachable)
        run_file(casemill, asking("parcel", 60))
    assert "could not be fetched" in casemill.cli("topics").err
    assert casemill.cli("topics", "update").err == ""
    assert "" not in topics_by_subject(casemill)["parcel"]


def test_a_model_names_topics_from_samples_alone_and_a_persons_name_stands(tmp_path):
    asked = []

    def script(request):
        asked.extend(json.loads(request["messages"][1]["content"]))
        return Reply('"Parcels."' if "parcel" in asked[-1] else "<think>Hmm.</think> Accounts")

    with scripted_engine(script) as engine:
        settings = Settings(
            data_dir=tmp_path / "data", sampling={"budget": 40}, topics={"namer": engine_file(engine)}
        )
        with running(settings) as casemill:
            found = first_day(casemill)
            assert not asked
            casemill.cli("topics", "rename", min(found["invoice"]), "Billing")
            casemill.cli("topics", "update")
            topics, calls = listed(casemill), len(asked)
            casemill.cli("topics", "update")
    assert 0 < len(asked) == calls <= 40
    assert ("Parcels", "model") in {
        (topics[each]["name"], topics[each]["named_by"]) for each in found["parcel"]
    }
    assert topics[min(found["invoice"])]["name"] == "Billing"
    assert len({row["name"] for row in topics.values()}) == len(topics)


def test_a_namer_that_hangs_holds_nothing_up_its_nonsense_is_not_stored_and_it_is_asked_again(tmp_path):
    answering, answers = threading.Event(), ["Mail ann.lee@example.com"]
    with scripted_engine(lambda request: answering.wait() and answers[-1]) as engine:
        topics = {"namer": engine_file(engine)}
        with running(
            Settings(data_dir=tmp_path / "data", sampling={"budget": 40}, topics=topics)
        ) as casemill:
            first_day(casemill)
            casemill.tick()
            run_file(casemill, asking("parcel", 1, prefix="more"))
            answering.set()
            assert "other than a name" in casemill.cli("topics", "update").err
            assert "other than a name" in casemill.http.get("/topics?since=all").text
            assert "ann.lee" not in casemill.everything_stored()

            answers.append("Parcels")
            casemill.clock.advance(minutes=1)
            assert "other than a name" not in casemill.cli("topics", "update").err
            assert "Parcels" in {row["name"] for row in listed(casemill).values()}


def test_a_namers_error_is_told_by_its_kind_and_never_quoted(tmp_path):
    with scripted_engine(lambda request: Fault(400, "Cannot parse the quillon question")) as engine:
        topics = {"namer": engine_file(engine)}
        with running(
            Settings(data_dir=tmp_path / "data", sampling={"budget": 40}, topics=topics)
        ) as casemill:
            first_day(casemill)
            assert "names topics failed" in casemill.cli("topics", "update").err
            assert "quillon" not in casemill.everything_stored()


def test_a_list_with_a_topic_condition_reads_the_topics_once(casemill):
    with mock.patch("casemill.traffic.topics.directory.described", wraps=described) as read:
        assert list(casemill.api.rows("/v1/requests", where="topic=top_0123456789abcdef0123")) == []
    assert read.call_count == 1
