"""Copies of tasks in Label Studio."""

from collections.abc import Iterable
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill.review.labeling.tables.tasks import OPEN_OR_WITHHELD, SHOWABLE

_ON_SERVER = "deleted_at IS NULL AND server = {server:String}"
_TAKES_LABELS = f"task_id IN (SELECT task_id FROM tasks WHERE {OPEN_OR_WITHHELD})"


class RemoteTask(Row):
    """A task that was sent to Label Studio.

    It is written before the text leaves. It holds only ids and outlives erasure, because it is how
    the copy is found and deleted afterwards.
    """

    table = Table(
        "remote_tasks", owner="labeling", order_by="server, project, task_id", retention=(), erase_by=()
    )
    server: str
    project: int
    task_id: str
    sample_id: str
    case_id: str = ""
    deleted_at: datetime | None = None
    outdated: bool = False
    """It holds words that have since been removed here."""
    blanked: bool = False
    """Its text was taken out there. It stays for its annotations until the next sync."""


def copies_in(store: Store, server: str, project: int) -> list[RemoteTask]:
    """Those whose annotations count."""
    condition = f"{_ON_SERVER} AND project = {{project:Int64}} AND {_TAKES_LABELS}"
    return store.where(RemoteTask, condition, server=server, project=project)


def awaiting_sync(store: Store, server: str) -> set[str]:
    """The tasks that can still use an annotation."""
    return {
        copy.task_id for copy in store.where(RemoteTask, f"{_ON_SERVER} AND {_TAKES_LABELS}", server=server)
    }


def copies_to_delete(store: Store, server: str) -> list[RemoteTask]:
    """Copies of text that has since been erased, withdrawn, flagged or rejected here, or has expired."""
    gone = f"(outdated OR blanked OR task_id NOT IN (SELECT task_id FROM tasks WHERE {SHOWABLE}))"
    return store.where(RemoteTask, f"{_ON_SERVER} AND {gone}", server=server)


def outdate_copies(store: Store, sample_ids: Iterable[str]) -> None:
    """Label Studio may have been away for all the time that these samples were withheld."""
    copies = store.among(RemoteTask, "sample_id", set(sample_ids) - {""})
    store.insert(copy.model_copy(update={"outdated": True}) for copy in copies if copy.deleted_at is None)


def copies_of(store: Store, sample_ids: Iterable[str], case_ids: Iterable[str]) -> set[RemoteTask]:
    """The copies of these samples and of these cases' replay outputs, deleted or not."""
    return {*store.among(RemoteTask, "sample_id", sample_ids), *store.among(RemoteTask, "case_id", case_ids)}
