"""The runs in which one request was replayed."""

from datetime import datetime

from pydantic import BaseModel

from casemill.platform.stage import Context
from casemill_contracts.results import Status


class SampleReplay(BaseModel):
    run_id: str
    case_id: str
    finished_at: datetime
    results: list[tuple[str, Status, int]]
    """How many of each side's attempts had each status."""


def replays_of(context: Context, sample_id: str) -> list[SampleReplay]:
    """The newest first. It holds no text, and nothing that a blind run hides."""
    sql = """
        SELECT run_id, case_id, max(last) AS finished_at, arraySort(groupArray((config, status, attempts))) AS results
        FROM (
            SELECT run_id, case_id, config, status, count() AS attempts, max(finished_at) AS last FROM results
            WHERE sample_id = {id:String} GROUP BY ALL
        )
        GROUP BY run_id, case_id ORDER BY finished_at DESC
    """
    return context.store.select(SampleReplay, sql, id=sample_id)
