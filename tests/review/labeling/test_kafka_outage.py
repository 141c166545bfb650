import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Backlog
from tests.support.erasure import load
from tests.support.labeling import Person, draw, task_of


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})


def test_a_label_that_is_refused_in_an_outage_leaves_nothing_behind(casemill, monkeypatch):
    def away(*_):
        raise Unavailable("Kafka is away.")

    load(casemill)
    ada = Person(casemill, "ada")
    assert ada.take()
    with monkeypatch.context() as patched:
        for call in ("ping", "publish"):
            patched.setattr(casemill.application.transport, call, away)
        refused = ada.api.http.post(f"/v1/leases/{ada.lease['lease_id']}/label", json={"label": "pass"})
    assert (refused.status_code, casemill.store.scalar("SELECT count() FROM labels")) == (503, 0)
    assert ada.do("label", {"label": "pass", "note": "On second thoughts"})["label"] == "added"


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
