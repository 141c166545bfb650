"""Replay runs and judges' jobs come to an end whatever the store does, with no server to tick them."""

import pytest

from casemill.demo.engine import scripted_engine
from casemill.lib.errors import Unavailable
from casemill.platform.db.store import Store
from tests.support.judges import add_judge, careful
from tests.support.labeling import send_labels
from tests.support.replay import add_samples, as_recorded, ended, engine_file, refund, replayed
from tests.support.rows import chat

AWAY, WRONG = Unavailable("The store is away."), KeyError("ann@example.com")


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"labeling": settings.labeling.model_copy(update={"double_share": 0})})


@pytest.fixture
def break_once(monkeypatch):
    """Fails the first insert of a row that meets a condition. The list that it returns is then empty."""

    def arm(error, condition):
        left, insert = [error], Store.insert

        def failing(store, rows):
            rows = list(rows)
            if left and any(map(condition, rows)):
                raise left.pop()
            insert(store, rows)

        monkeypatch.setattr(Store, "insert", failing)
        return left

    return arm


def in_table(name, **values):
    return lambda row: row.table.name == name and values.items() <= vars(row).items()


@pytest.fixture
def judge(casemill):
    samples = add_samples(casemill, [chat(f"Where is parcel {i}?", "Wait, please.") for i in range(4)])
    send_labels(casemill, *((sample.sample_id, "pass", "ada") for sample in samples))
    casemill.settle()
    with scripted_engine(careful) as engine:
        add_judge(casemill.api, engine)
        yield engine


@pytest.mark.parametrize(
    "place",
    [in_table("judge_verdicts"), in_table("judge_jobs", done=4), in_table("judge_jobs", state="completed")],
    ids=["verdicts", "progress", "ending"],
)
def test_a_judge_job_outlasts_a_transient_error_and_pays_once(casemill, judge, break_once, place):
    left = break_once(AWAY, place)
    [job] = casemill.cli("judge", "calibrate", "polite", "--json").rows
    assert (job["state"], job["report"]["rubric"]["items"], left) == ("completed", 4, [])
    assert len(judge.requests) == len(set(map(str, judge.requests)))


def test_a_judge_job_fails_on_an_error_that_would_recur_and_does_not_quote_it(casemill, judge, break_once):
    break_once(WRONG, in_table("judge_opinions"))
    printed = casemill.cli("judge", "calibrate", "polite")
    assert printed.code != 0
    assert "KeyError" in printed.out + printed.err
    assert "ann@" not in printed.out + printed.err


@pytest.fixture
def candidate(casemill):
    recordings = [refund(order) for order in range(3)]
    add_samples(casemill, recordings)
    with scripted_engine(as_recorded(recordings)) as engine:
        yield engine


@pytest.mark.parametrize(
    "place", [in_table("results"), in_table("run_status", state="completed")], ids=["results", "ending"]
)
def test_a_run_outlasts_a_transient_error_and_pays_once(casemill, candidate, break_once, place):
    left = break_once(AWAY, place)
    run = replayed(casemill.api, engine_file(candidate))
    assert (run["state"], run["done"], left) == ("completed", run["planned"], [])
    assert len(candidate.requests) == 3 * 4


def test_a_run_fails_on_an_error_that_would_recur_and_can_be_resumed(casemill, candidate, break_once):
    break_once(WRONG, in_table("results"))
    run = replayed(casemill.api, engine_file(candidate))
    assert (run["state"], run["reason"].rpartition(" ")[2]) == ("failed", "KeyError")
    casemill.api.post(f"/v1/runs/{run['run_id']}/resume", {})
    assert ended(casemill.api, run["run_id"])["state"] == "completed"
