"""What to fix first, and the quality estimate by code, topic and guideline version."""

from datetime import timedelta

import pytest

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from casemill.traffic.topics.tables import DecisionRow, TopicRow
from tests.support import labeling
from tests.support.browser import console_page
from tests.support.cases import QUESTIONS
from tests.support.replay import engine_file, replayed
from tests.support.rows import chat, request_row
from tests.support.sampled_traffic import DAY, draws, feedback, imported, label_rows, requests


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path, curation={"embeddings": False}, labeling={"double_share": 0})


def label(casemill, chosen, version="1"):
    """A request's id says how it fails, as in `tone+format-7`."""
    rows = []
    for draw in chosen:
        kind = draw["request_id"].partition("-")[0]
        given, state = label_rows(draw["sample_id"], kind == "fine")
        codes = () if kind in ("fine", "vague") else tuple(kind.split("+"))
        said = {"codes": codes, "critical": "unsafe" in codes, "guideline_version": version}
        rows += [given.model_copy(update=said), state]
    casemill.store.insert(rows)


def by_slice(casemill, *command):
    printed = casemill.cli(*command, "--json")
    assert printed.code == 0, printed.err
    return {row["slice"]: row for row in printed.rows}


def causes(casemill, *options):
    reasons = by_slice(casemill, "quality", *options)[None]["reasons"]
    printed = casemill.cli("quality", *options).out
    assert all(reason["text"] in printed for reason in reasons)
    return [reason["cause"] for reason in reasons]


@pytest.mark.trial
def test_codes_are_ranked_by_the_traffic_they_stand_for_and_only_a_real_change_is_a_trend(casemill):
    for day, tone in enumerate((100, 900)):
        loud = requests(f"unsafe+format-{day}-", 60, day=day, tenant="acme", app="bank")
        quiet = requests(f"tone-{day}-", tone, day=day) + requests(f"vague-{day}-", 100, day=day)
        imported(casemill, loud, feedback(loud), quiet, requests(f"fine-{day}-", 1840 - tone, day=day))
    label(casemill, draws(casemill))

    overall, *rows = by_slice(casemill, "quality", "--by", "code").values()
    ranked = by_slice(casemill, "failures")

    truth = {"code=tone": 0.25, "code=(none)": 0.05, "code=format": 0.03, "code=unsafe": 0.03}
    assert [row["slice"] for row in rows] == list(ranked)
    assert (rows[0]["slice"], set(ranked)) == ("code=tone", set(truth))
    for row in rows:
        assert row["low"] < truth[row["slice"]] < row["high"]
        assert ranked[row["slice"]]["failing"] == round(4000 * row["estimate"])
    unsafe = ranked["code=unsafe"]
    assert unsafe["estimate"] == pytest.approx(0.03) != unsafe["failures"] / overall["labels"]
    assert sum(row["estimate"] for row in rows) - 0.03 == pytest.approx(1 - overall["estimate"])
    assert (unsafe["critical"], ranked["code=tone"]["critical"]) == (unsafe["failures"], 0)
    for options in (), ("--days", "1"), ("--since", "2024-05-02"):
        found = by_slice(casemill, "failures", *options)
        assert {name for name, row in found.items() if row["trend"]["direction"] != "unclear"} == {
            "code=tone"
        }
        assert found["code=tone"]["trend"]["direction"] == "rising"
    assert by_slice(casemill, "failures", "--until", "2024-05-02")["code=tone"]["trend"] is None
    of_bank = by_slice(casemill, "failures", "--app", "bank")
    assert {name: row["failing"] for name, row in of_bank.items()} == {
        "code=format": 120,
        "code=unsafe": 120,
    }
    own = casemill.cli(
        "quality", "--by", "code", "--json", token=casemill.token_for("a", "viewer", ["acme"])
    ).rows
    assert [(row["slice"], row["estimate"], row["requests"]) for row in own] == [
        ("tenant=acme", 0, 120),
        ("code=format", 1, 120),
        ("code=unsafe", 1, 120),
    ]
    assert "has 3 more" in casemill.cli("failures", "--limit", "1").err
    assert (
        casemill.cli("failures", "--by", "colour").code
        == casemill.cli("failures", "--snapshot", "x").code
        == 2
    )


def test_topics_are_read_when_asked_for_and_ranked_by_their_failing_requests(casemill):
    ids = refunds, returns, parcels = [f"top_0000000{n}" for n in range(3)]
    kinds = {refunds: (150, 150), returns: (50, 50), parcels: (100, 1300), "": (0, 200)}
    rows = [
        row
        for topic, counts in kinds.items()
        for kind, count in zip(("tone", "fine"), counts, strict=True)
        for row in requests(f"{kind}-{topic}-", count, topic_id=topic)
    ]
    imported(casemill, [row.model_copy(update={"topic_id": ""}) for row in rows], feedback(rows[:100]))
    label(casemill, draws(casemill))
    now, names = casemill.clock(), ("Refunds <b>", "Returns", "Parcels")
    casemill.store.insert(row.model_copy(update={"version": 2}) for row in rows)
    casemill.store.insert(
        TopicRow(topic_id=topic, number=n, embedder="", vector="", title=names[n], found_at=now)
        for n, topic in enumerate(ids)
    )
    casemill.store.insert([DecisionRow(topic_id=returns, version=1, into_id=refunds, by="ada", at=now)])
    casemill.clock.advance(minutes=5)

    _, large, small = by_slice(casemill, "quality", "--by", "topic").values()
    ranked = list(by_slice(casemill, "failures", "--by", "topic").values())

    assert (large["slice"], large["name"], large["requests"]) == (f"topic={parcels}", "Parcels", 1400)
    assert (small["requests"], small["feedback_count"], small["low"] < 0.5 < small["high"]) == (
        400,
        100,
        True,
    )
    assert [row["value"] for row in ranked] == [refunds, parcels]
    assert ranked[0]["failing"] == round(400 * (1 - small["estimate"]))
    assert ranked[1]["failing_low"] < 100 < ranked[1]["failing_high"]
    assert f"topic={parcels} (Parcels)" in casemill.cli("quality").out
    for path in "/quality", "/failures":
        assert "Refunds &lt;b&gt;" in casemill.http.get(path).text


def test_a_topic_with_too_few_labels_for_a_pass_rate_is_still_ranked_by_its_failures(casemill):
    rated, unrated = requests("tone-rated", 10), requests("fine-", 1500)
    imported(casemill, rated, unrated, feedback(rated))
    label(casemill, draws(casemill))
    drawn = {draw["request_id"] for draw in draws(casemill)}
    own = [*rated[1:], *[row for row in unrated if row.request_id not in drawn][:30]]
    for number, rows in enumerate((own, rated[:1])):
        topic = {"topic_id": f"top_0000000{number}"}
        casemill.store.insert(row.model_copy(update=topic | {"version": 2}) for row in rows)
        casemill.store.insert(
            [TopicRow(**topic, number=number, embedder="", vector="", found_at=casemill.clock())]
        )
    casemill.clock.advance(minutes=5)

    assert by_slice(casemill, "quality", "--by", "topic")["topic=top_00000000"]["estimate"] is None
    ranked = by_slice(casemill, "failures", "--by", "topic").values()
    assert [(row["failing"], row["failing_high"]) for row in ranked] == [(9, 39), (1, 1)]


@pytest.mark.trial
def test_quality_names_every_cause_of_having_nothing_to_show(casemill):
    assert causes(casemill) == ["no_traffic"]
    casemill.commit([request_row("live")])
    assert causes(casemill) == ["no_frame"]
    imported(casemill, requests("mute-", 5, day=-9, unreplayable="no_content"))
    assert causes(casemill) == ["no_text"]
    imported(casemill, requests("fine-", 900), requests("tone-", 100))
    assert causes(casemill) == ["no_label"]
    assert causes(casemill, "--since", "2024-06-01") == ["outside_period"]

    drawn = sorted(draws(casemill), key=lambda draw: draw["position"])
    [picked] = labeling.draw(casemill, ["picked"], purpose="targeted")
    labeling.send_labels(casemill, (picked, "fail", "ada", {"codes": "tone"}))
    assert causes(casemill) == ["picked"]
    assert by_slice(casemill, "quality", "--by", "code")["code=tone"]["picked"] == 1
    assert causes(casemill, "--until", "2024-06-01") == ["outside_period"]
    label(casemill, drawn[-1:])
    assert causes(casemill, "--until", "2024-06-01") == ["gaps"]
    assert causes(casemill, "--guideline-version", "1") == ["picked", "gaps"]

    label(casemill, drawn)
    assert causes(casemill) == []
    assert causes(casemill, "--source", "model") == ["other_source"]
    assert causes(casemill, "--guideline-version", "9") == ["other_version"]
    assert causes(casemill, "--by", "topic", "--by", "tenant") == ["no_values"] * 2
    for query, said in {
        "source=model": "leaves out 201 from human",
        "guideline_version=9": "leaves out 201 under version 1",
        "since=2024-06-01&until=2024-07-01": "Those that exist are from 2024-05-01.",
    }.items():
        for path in "/quality", "/failures":
            assert said in casemill.http.get(f"{path}?{query}").text


@pytest.mark.trial
def test_a_guideline_version_counts_its_own_labels_and_a_new_code_is_no_trend(casemill):
    assert casemill.cli("labels", "guidelines").code == 0  # which records the first version's codes
    imported(casemill, requests("fine-", 800), requests("tone-", 200))
    drawn = sorted(draws(casemill), key=lambda draw: draw["position"])
    label(casemill, drawn[:80])
    label(casemill, drawn[80:150] + drawn[151:], "2")
    label(casemill, drawn[150:151])
    # A pass under the first version becomes a failure under the second.
    changed = next(draw["sample_id"] for draw in drawn[5:] if draw["request_id"].startswith("fine"))
    given, state = label_rows(changed, False)
    again = {"label_id": "again", "guideline_version": "2", "revision": 2, "version": 2}
    casemill.store.insert(row.model_copy(update=again) for row in (given, state))

    first, second = (by_slice(casemill, "quality", "--guideline-version", each)[None] for each in "12")

    for row, own in (first, drawn[:80]), (second, drawn[80:150] + drawn[151:]):
        passes = sum(draw["request_id"].startswith("fine") for draw in own)
        assert (row["labels"], row["estimate"]) == (len(own), pytest.approx(passes / len(own)))
    assert (first["gaps"], second["gaps"], second["version_gaps"], second["other_versions"]) == (0, 1, 1, 81)
    for said in (
        casemill.cli("quality", "--guideline-version", "2").out,
        casemill.http.get("/quality?guideline_version=2").text,
    ):
        assert ("81 labels are left out" in said, "has 1 of them as gaps" in said) == (True, True)
        assert "passed over" not in said

    imported(casemill, requests("fine-1-", 500, day=1), requests("slang-1-", 500, day=1))
    label(casemill, [draw for draw in draws(casemill) if draw not in drawn], "2")
    ranked = by_slice(casemill, "failures")
    assert (ranked["code=slang"]["trend"], ranked["code=slang"]["understated"]) == (None, True)
    assert ranked["code=tone"]["trend"]["direction"] == "falling"
    assert (
        by_slice(casemill, "failures", "--guideline-version", "2")["code=slang"]["trend"]["direction"]
        == "rising"
    )
    assert "code=tone" in by_slice(casemill, "failures", "--days", "1")


@pytest.mark.trial
def test_picked_failures_are_counted_with_their_cases_and_last_run_and_lead_to_their_requests(casemill):
    api, started = casemill.api, DAY + timedelta(days=1)

    def fail(number, code, **more):
        name = f"r{number}"
        [sample] = labeling.draw(
            casemill, [name], conversation=chat(QUESTIONS[number]), purpose="targeted", started_at=started
        )
        labeling.send_labels(casemill, (sample, "fail", "ada", {"codes": code, **more}))
        casemill.settle()

    def must_say(word):
        return {"required": [{"type": "phrase", "text": word}]}

    fail(0, "tone", checks=must_say("sorry"))
    fail(1, "tone", checks=must_say("refund"), critical=True)
    fail(2, "format")
    api.post("/v1/snapshots", {"alias": "regression"})
    with scripted_engine(lambda request: "So sorry.") as engine:
        replayed(api, engine_file(engine), set="regression")
        fail(3, "tone", checks=must_say("sorry"))
        assert by_slice(casemill, "failures")["code=tone"]["coverage"]["cases"] == 3
        sealing = casemill.cli("snapshot", "create", "regression", "--holdout", "1").out.split()[0]
        replayed(api, engine_file(engine), set="regression:holdout")

    def previews():
        return casemill.cli("audit", "--action", "request.preview", "--json").rows

    before = len(previews())
    found = api.get("/v1/failures")

    tone, format = found["rows"]
    assert (tone["slice"], tone["estimate"], tone["picked"], tone["critical"]) == ("code=tone", None, 3, 1)
    last_run = {"passed": 1, "failed": 1, "ungraded": 0}
    assert tone["coverage"] == {
        "cases": 3,
        "in_review": 0,
        "in_snapshot": 2,
        "held_out": 1,
        "last_run": last_run,
    }
    assert format["coverage"] == {
        "cases": 0,
        "in_review": 1,
        "in_snapshot": 0,
        "held_out": 0,
        "last_run": None,
    }
    assert found["snapshot_id"] == sealing != found["last_run"]["snapshot_id"]
    assert [example["opening"] for example in tone["examples"]] == [QUESTIONS[1], QUESTIONS[0]]
    assert len(previews()) == before + 3
    viewer = casemill.as_role("viewer").http
    for shown in viewer.get("/v1/failures").text, viewer.get("/failures").text:
        assert ("r1" in shown, QUESTIONS[1] in shown) == (True, False)
    assert "1 passed, 1 failed" in casemill.cli("failures").out

    with console_page(casemill) as page:
        page.goto("/quality")
        page.get_by_role("link", name="See what failed in them").click()
        page.get_by_text("1 of 2 passed").wait_for()
        assert QUESTIONS[3] not in page.content()
        page.get_by_role("link", name=QUESTIONS[1]).click()
        page.get_by_text("It ships tomorrow.").first.wait_for()
        page.go_back()
        page.get_by_role("link", name="format", exact=True).click()
        page.get_by_role("link", name=QUESTIONS[2]).wait_for()
        assert QUESTIONS[1] not in page.content()
    assert api.get(f"/v1/snapshots/{sealing}")["holdout_views"] == 0
