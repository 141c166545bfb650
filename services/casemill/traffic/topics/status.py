"""When topics were last looked for, and why some may be missing."""

from collections.abc import Iterator
from datetime import datetime

from casemill.platform.stage import Context
from casemill.traffic.topics.finding import MIN_SESSIONS
from casemill.traffic.topics.tables import ProblemRow, last_update
from casemill_contracts.api.operations import Finding

TURNED_OFF = "Topics are turned off. The setting topics.enabled turns them on."


def status(context: Context) -> tuple[datetime | None, str]:
    last = last_update(context.store)
    problems = " ".join(
        row.error for row in context.store.where(ProblemRow, "error != '' ORDER BY name DESC")
    )
    if not context.settings.topics.enabled:
        note = TURNED_OFF
    elif last is None:
        waiting = (
            f"Topics are found once {MIN_SESSIONS} sessions with a user's text have arrived within 7 days"
        )
        note = problems or f"{waiting}, in English or in other languages."
    elif last.after_key is not None:
        note = "Topics are being assigned to earlier requests."
    else:
        note = problems
    return last.at if last else None, note


def topic_findings(context: Context) -> Iterator[Finding]:
    for row in context.store.where(ProblemRow, "error != ''"):
        remedy = "Fix that, then run `casemill topics update`."
        yield Finding(check="user topics", state="warn", detail=row.error, remedy=remedy)
