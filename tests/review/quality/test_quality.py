from datetime import timedelta

import pytest

from casemill.review.quality.history import failure_history
from casemill_contracts.events.samples import DrawRequested
from tests.support import labeling
from tests.support.rows import conversation_row, sample_row
from tests.support.sampled_traffic import draws, feedback, imported, label, requests


def good(request_id):
    return not request_id.startswith("bad")


def quality(casemill, *options):
    return {row["slice"]: row for row in casemill.cli("quality", "--json", *options).rows}


def day_of_traffic(casemill, day=0):
    """A tenth fails, all of it on model b. Half of the ratings are bad."""
    bad = requests(f"bad{day}-", 200, day=day, model="b", tools=["refund", "refund"], tenant="acme")
    fine = requests(f"fine{day}-", 1800, day=day, model="a")
    imported(casemill, bad, fine, feedback(bad), feedback(fine[:200], value=1.0))
    return fine


def test_weighted_rate_is_true_where_feedback_and_plain_counting_are_not(casemill):
    day_of_traffic(casemill)
    drawn = draws(casemill)
    label(casemill, drawn, good)

    rows = quality(casemill)

    overall = rows[None]
    assert sum(good(draw["request_id"]) for draw in drawn) / len(drawn) < 0.87
    assert overall["low"] < overall["estimate"] == pytest.approx(0.9)
    assert (overall["feedback_rate"], overall["feedback_coverage"]) == (0.5, 0.2)
    assert (overall["sources"], overall["thin"], overall["covered"]) == ({"human": 200}, False, 2000)
    assert {name: (row["estimate"], row["requests"]) for name, row in rows.items() if name} == {
        "app=shop": (pytest.approx(0.9), 2000),
        "model=a": (1, 1800),
        "model=b": (0, 200),
        "tenant=acme": (0, 200),
        "tool=refund": (0, 200),
        "window=2024-05-01T00:00:00Z": (pytest.approx(0.9), 2000),
    }
    assert rows["tool=refund"]["feedback_rate"] == 0
    casemill.tick()
    assert 'casemill_quality_pass_rate{bound="estimate",slice=""} 0.9' in casemill.http.get("/metrics").text


def test_missing_labels_are_never_a_rate(casemill):
    assert quality(casemill)[None]["estimate"] is None
    day_of_traffic(casemill)
    assert "No sample has a label yet" in casemill.cli("quality").out

    label(casemill, [draw for draw in draws(casemill) if draw["stratum"] == "low_rating"], good)

    overall = quality(casemill)[None]
    assert (overall["estimate"], overall["low"], overall["thin"]) == (None, 0, True)
    assert overall["high"] > 0.9


@pytest.mark.trial
def test_frames_without_labels_are_left_out_and_named_and_periods_select_windows(casemill):
    day_of_traffic(casemill)
    label(casemill, draws(casemill), good, source="model")
    day_of_traffic(casemill, day=1)

    printed = casemill.cli("quality").out

    assert "leaves out 2,000 requests" in printed
    assert "model labels, which are not people's" in printed
    assert quality(casemill)[None]["estimate"] == pytest.approx(0.9)
    assert quality(casemill, "--until", "2024-05-02")[None]["requests"] == 2000
    for options in (("--days", "1"), ("--since", "2024-05-02"), ("--source", "human")):
        assert quality(casemill, *options)[None]["labels"] == 0
    assert list(quality(casemill, "--by", "model", "--slices", "1")) == [None, "model=a"]
    assert casemill.cli("quality", "--by", "colour").code == 2


@pytest.mark.trial
def test_targeted_labels_stay_out_even_when_they_hurry_a_drawn_sample(casemill):
    bad = requests("bad", 200)
    imported(casemill, bad, requests("fine", 1800))
    drawn = draws(casemill)
    label(casemill, drawn[:50], good)
    before = quality(casemill)[None]
    waiting = {draw["request_id"] for draw in drawn[50:]}
    targeted = [row for row in bad if row.request_id in waiting][:5]
    hunted = targeted + [row for row in bad if row.request_id not in {d["request_id"] for d in drawn}][:5]
    keys = [row.trace_key for row in hunted]
    alert = DrawRequested(purpose="targeted", source_kind="alert", source_id="alr_1", trace_keys=keys)

    casemill.commit(map(conversation_row, hunted), [alert])
    label(casemill, [row.model_dump() for row in hunted], good)

    assert quality(casemill)[None] == before | {"picked": 10}
    label(casemill, drawn, good)
    assert quality(casemill)[None]["labels"] == 200


@pytest.mark.trial
def test_late_feedback_moves_the_raw_rate_and_not_the_estimate(casemill):
    fine = day_of_traffic(casemill)
    label(casemill, draws(casemill), good)
    before = quality(casemill)[None]

    imported(casemill, feedback(fine[200:600]))
    assert quality(casemill)[None]["feedback_rate"] == 0.25
    casemill.commit(feedback(fine[600:800]))
    casemill.clock.offset += timedelta(minutes=6)
    casemill.tick()

    assert quality(casemill)[None] == before | {
        "feedback_rate": 0.2,
        "feedback_count": 1000,
        "feedback_coverage": 0.5,
    }


@pytest.mark.trial
def test_labelling_only_the_failures_gives_no_rate_and_the_import_says_why(casemill, tmp_path):
    rows = requests("bad", 40, tools=["refund"]) + requests("fine", 160, tools=["refund"])
    imported(casemill, rows, map(sample_row, rows))
    file = tmp_path / "labels.csv"

    def send(chosen):
        lines = (f"{row.sample_id},{'pass' if good(row.request_id) else 'fail'}\n" for row in chosen)
        file.write_text("sample_id,label\n" + "".join(lines))
        return casemill.cli("labels", "import", file, "--annotator", "ada")

    printed = send(rows[:40])

    for row in quality(casemill).values():
        assert (row["estimate"], row["low"], 0.8 < row["high"] < 0.9, row["gaps"]) == (None, 0, True, 160)
    assert (printed.code, "160 samples" in printed.err, "random order" in printed.err) == (0, True, True)
    assert "160 samples" in casemill.cli("quality").out
    assert "only the frames" in printed.err
    for path, why in ("/", "too many gaps"), ("/quality", "skipped in labeling"):
        page = casemill.http.get(path).text
        assert ("160 samples" in page, why in page) == (True, True)
    assert failure_history(casemill.store, casemill.clock()) == []

    assert "random order" not in send(rows).err
    assert quality(casemill)[None]["estimate"] == pytest.approx(0.8)
    history = failure_history(casemill.store, casemill.clock())
    assert (sum(not label.passed for label in history), len(history)) == (40, 200)


@pytest.mark.trial
def test_labels_of_picked_requests_are_said_not_to_count(casemill):
    imported(casemill, requests("fine-", 300, model="a"))
    [picked] = labeling.draw(casemill, ["picked"], purpose="manual")
    labeling.send_labels(casemill, (picked, "pass", "ada"))
    for said in (casemill.cli("quality").out, casemill.http.get("/quality").text):
        assert "No label counts yet" in said
        assert "1 label of a picked request does not count" in said
    assert quality(casemill, "--since", "2024-01-01", "--until", "2030-01-01")[None]["picked"] == 1
