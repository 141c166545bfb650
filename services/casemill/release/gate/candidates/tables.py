"""The choices that people made among candidates."""

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill.release.replay.public import RunRow, runs_on
from casemill_contracts.api.candidates import CandidateChoice


class ChoiceRow(Row, CandidateChoice):
    """A choice among the candidates of a comparison, with why the others lost. It never changes."""

    table = Table(
        "candidate_choices",
        owner="gate",
        order_by="comparison_id, number",
        keep_earliest="at",
        retention=(),
        erase_by=(),
    )
    number: int
    revision: str
    """Of the comparison that it was made on."""


def judged_runs(store: Store, snapshot_id: str | None) -> list[RunRow]:
    return runs_on(store, snapshot_id, "run_id IN (SELECT run_id FROM reports)")


def choices_in(store: Store, comparison_id: str) -> list[ChoiceRow]:
    return store.where(ChoiceRow, "comparison_id = {id:String} ORDER BY number DESC", id=comparison_id)


def newest_choices(store: Store, snapshot_id: str | None = None) -> list[ChoiceRow]:
    condition = "1" if snapshot_id is None else "snapshot_id = {id:String}"
    return store.where(ChoiceRow, f"{condition} ORDER BY at DESC, number DESC", id=snapshot_id)
