"""A queue with tasks in it, and people who work it."""

from contextlib import ExitStack

from casemill.platform.settings.settings import Settings
from casemill.review.sampling.tables.draws import DrawRow
from casemill_contracts.events.samples import SampleReady
from tests.support.harness import Clock, running
from tests.support.rows import request_row, sample_row


class Installation(ExitStack):
    """One data folder, which is started again whenever its labeling settings change."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.clock = folder, Clock()

    def start(self, **labeling):
        self.close()
        settings = Settings(data_dir=self.folder, labeling={"double_share": 0} | labeling)
        return self.enter_context(running(settings, self.clock))


def draw(
    casemill, names, *, conversation=None, purpose="estimate", stratum="no_feedback", signals=(), **facts
):
    """Draw these requests as one stratum, in this random order. Returns their sample ids."""
    rows, events = [], []
    for rank, name in enumerate(names):
        request = request_row(name, **facts)
        sample = sample_row(request, conversation)
        ids = {"sample_id": sample.sample_id, "request_id": name, "draw_id": f"{purpose}-{name}"}
        row = DrawRow(
            **ids,
            trace_key=request.trace_key,
            purpose=purpose,
            source_kind="frame",
            source_id="frame",
            stratum=stratum,
            signals=signals,
            position=rank / len(names),
            started_at=request.started_at,
            drawn_at=casemill.clock(),
        )
        rows += [request, sample, row]
        events.append(SampleReady(**ids, purpose=purpose, content_hash=sample.content_hash))
    casemill.commit(rows, events)
    return [event.sample_id for event in events]


class Person:
    def __init__(self, casemill, name, role="labeler"):
        self.api = casemill.as_role(role, name)
        self.lease = None

    def take(self):
        self.lease = self.api.post("/v1/leases")["lease"]
        return self.lease and self.lease["sample_id"]

    def do(self, action, body=None, **query):
        return self.api.post(f"/v1/leases/{self.lease['lease_id']}/{action}", body, **query)

    def label_next(self, label, **fields):
        sample_id = self.take()
        self.do("label", {"label": label, **fields})
        return sample_id


def send_labels(casemill, *rows, **options):
    """Import rows of (sample id, label, annotator, other fields)."""
    rows = [
        dict(zip(("sample_id", "label", "annotator"), row, strict=False), **dict(*row[3:])) for row in rows
    ]
    return casemill.api.post("/v1/labels", {"rows": rows, **options})["rows"]


def task_of(casemill, sample_id):
    return casemill.api.get(f"/v1/tasks/{sample_id}")
