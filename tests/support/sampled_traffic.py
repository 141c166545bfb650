"""Stored traffic and labels, as the steps before and after sampling would have written them."""

from datetime import UTC, datetime, timedelta

from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import TaskState, task_id
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from casemill_contracts.events.traffic import ImportClosed
from tests.support.rows import request_row

DAY = datetime(2024, 5, 1, tzinfo=UTC)


def requests(prefix, count, *, day=0, **fields):
    """They have no stored text, which spares the deep pass."""
    fields = {"origin": "import", "started_at": DAY + timedelta(days=day, hours=9)} | fields
    return [request_row(f"{prefix}{n}", **fields) for n in range(count)]


def feedback(rows, type="rating", value=0.0):
    now = datetime.now(UTC)
    facts = {"type": type, "value": value, "origin": "live", "given_at": now, "arrived_at": now}
    return [FeedbackRow(feedback_id=f"{type}{value}", target=row.request_id, **facts) for row in rows]


def imported(casemill, *groups):
    casemill.commit([row for rows in groups for row in rows])
    casemill.commit(events=[ImportClosed(closed_at=casemill.clock())])


def frames(casemill):
    return list(casemill.api.rows("/v1/frames"))


def draws(casemill):
    return list(casemill.api.rows("/v1/draws"))


def strata(frame):
    return {stratum["name"]: (stratum["drawn"], stratum["population"]) for stratum in frame["strata"]}


def label_rows(sample_id, passed, source="human"):
    ids = {
        "sample_id": sample_id,
        "task_id": task_id(sample_id),
        "label_id": sample_id,
        "at": datetime.now(UTC),
    }
    verdict = "pass" if passed else "fail"
    return [
        LabelRow(**ids, annotator="ann", source=source, guideline_version="1", label=verdict),
        TaskState(**ids, state="accepted", version=1),
    ]


def label(casemill, chosen, passes, source="human"):
    casemill.store.insert(
        row for draw in chosen for row in label_rows(draw["sample_id"], passes(draw["request_id"]), source)
    )
