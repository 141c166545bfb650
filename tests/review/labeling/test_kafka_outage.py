import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Backlog, Tick
from tests.support.erasure import load
from tests.support.labeling import Person, draw, task_of


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})


def test_a_label_given_in_an_outage_is_whole_and_makes_its_case_afterwards(casemill, monkeypatch):
    def away(*_):
        raise Unavailable("Kafka is away.")

    def count(table):
        return casemill.store.scalar(f"SELECT count() FROM {table}")

    load(casemill)
    ada = Person(casemill, "ada")
    assert ada.take()
    with monkeypatch.context() as patched:
        patched.setattr(casemill.application.transport, "publish", away)
        assert ada.do("label", {"label": "pass"})["label"] == "added"
        assert casemill.http.post("/v1/settle").status_code == 503
    assert (count("labels"), count("cases")) == (1, 0)

    [resend] = [step for step in casemill.application.stages if step.name == "ingest.resend"]
    casemill.application.runner.tick(resend, Tick(casemill.clock(), None))
    assert count("unsent_events WHERE NOT sent") == 0
    casemill.settle()
    assert count("cases") == 1


def test_an_import_ends_and_says_what_waits_once_curation_stands_still(casemill, monkeypatch):
    [sample] = draw(casemill, ["a"])
    left = iter((9, 4, 4))
    transport = casemill.application.transport
    monkeypatch.setattr(transport, "settle", lambda *_: False)
    monkeypatch.setattr(transport, "backlog", lambda: [Backlog("curation", "labels", next(left), None)])

    printed = casemill.cli("labels", "import", "-", stdin=f"sample_id,label,annotator\n{sample},pass,ada\n")

    assert (printed.code, printed.out, printed.err.count("Still working")) == (0, "Labels: 1 added.\n", 2)
    assert "The labels are saved" in printed.err
    assert "Still waiting for: curation (4 to go)" in printed.err
    assert task_of(casemill, sample)["state"] == "accepted"
