"""What happens while Label Studio is down. `make test-label-studio` tries the sync on a real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from casemill.platform.settings.settings import Settings
from casemill.review.labeling.tables.remote_tasks import RemoteTask
from casemill.review.labeling.tables.tasks import task_id
from tests.support.labeling import draw
from tests.support.rows import chat


class Studio(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.reply({"access": "granted"})

    def do_GET(self):
        self.reply({"tasks": self.server.tasks, "total": len(self.server.tasks)})

    def do_DELETE(self):
        self.server.tasks = [task for task in self.server.tasks if self.path != f"/api/tasks/{task['id']}/"]
        self.reply({})

    def do_PATCH(self):
        [task] = (task for task in self.server.tasks if self.path == f"/api/tasks/{task['id']}/")
        task |= json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply({})

    def reply(self, body):
        self.send_response(503 if self.server.down else 200)
        self.end_headers()
        self.wfile.write(b"Away" if self.server.down else json.dumps(body).encode())


@pytest.fixture
def studio():
    with HTTPServer(("127.0.0.1", 0), Studio) as server:
        server.url, server.down = f"http://127.0.0.1:{server.server_port}", True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def settings(tmp_path, studio):
    labeling = {"label_studio_url": studio.url, "label_studio_token": "made up"}
    return Settings(data_dir=tmp_path / "data", labeling=labeling)


def test_a_withdrawal_and_an_erasure_during_an_outage_reach_label_studio_afterwards(casemill, studio):
    flagged, *_ = samples = draw(casemill, ["a", "b", "c"])
    studio.tasks = [{"id": n, "data": {"task_id": task_id(sample)}} for n, sample in enumerate(samples)]
    casemill.commit(
        RemoteTask(server=studio.url, project=1, task_id=task_id(sample), sample_id=sample)
        for sample in samples
    )

    assert casemill.cli("tasks", "flag", flagged).code == 0
    printed = casemill.cli("labels", "sync")
    assert (printed.code, "Label Studio does not answer" in printed.err) == (5, True)
    assert "tasks in Label Studio" in casemill.cli("erase", "--request", "c", stdin="n\n").err
    [receipt] = casemill.cli("erase", "--request", "c", "--yes", "--json").rows
    assert (receipt["label_studio_tasks"], studio.url in receipt["out_of_reach"][0]) == (0, True)
    assert "has not deleted yet: 1" in casemill.cli("erase", "--request", "c").out

    studio.down = False
    casemill.tick()

    assert [task["id"] for task in studio.tasks] == [1]
    receipt = casemill.api.get(f"/v1/erasures/{receipt['erasure_id']}")
    assert (receipt["label_studio_tasks"], studio.url in str(receipt)) == (1, False)


def test_flagged_words_leave_label_studio_and_annotations_stay_until_the_sample_is_withdrawn(
    casemill, studio
):
    annotated, _ = samples = draw(casemill, ["a", "b"], conversation=chat("Is zq7vorn in?", "Yes."))
    studio.down = False
    studio.tasks = [
        {"id": n, "data": {"task_id": task_id(sample), "turns": "zq7vorn"}, "annotations": given}
        for n, (sample, given) in enumerate(zip(samples, ([{"was_cancelled": False}], []), strict=True))
    ]
    casemill.commit(
        RemoteTask(server=studio.url, project=1, task_id=task_id(sample), sample_id=sample)
        for sample in samples
    )

    assert casemill.cli("leaks", "flag", annotated, "--words", "zq7vorn").code == 0
    casemill.tick()
    assert [(task["id"], task["is_labeled"]) for task in studio.tasks] == [(0, True)]
    assert "zq7vorn" not in str(studio.tasks)

    assert casemill.cli("tasks", "flag", annotated).code == 0
    casemill.tick()
    assert studio.tasks == []
