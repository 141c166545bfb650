"""Makes chDB safe on a disk that something else fills.

A ClickHouse server fails an insert or a merge whose write fails. chDB only counts the failure, and commits
the empty files. So an insert is not acknowledged if that count has moved. And since a damaged merge would
soon replace good parts, their removal is stopped until the tables have been loaded again, which sets the
damaged parts aside and brings back those that they covered. That rules out packed parts, which would be
cheaper to write: one that is cut short still loads.
"""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from casemill.lib.errors import CasemillError, Unavailable
from casemill.platform.db.engine import remove_cut_mutations

log = logging.getLogger(__name__)

MIN_FREE_BYTES = 32 * 2**20
_LOOK_SECONDS = 0.25  # well within the tables' `old_parts_lifetime`
_FAILURES = "SELECT value FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"
_TABLES = "SELECT concat(database, '.', name) FROM system.tables WHERE engine LIKE '%MergeTree'"
_DROPS = """
    SELECT format('ALTER TABLE {}.{} DROP DETACHED PART \\'{}\\' SETTINGS allow_drop_detached = 1',
                  database, table, name)
    FROM system.detached_parts WHERE reason = 'broken-on-start'
"""


def _has_room(folder: Path) -> bool:
    return shutil.disk_usage(folder).free >= MIN_FREE_BYTES


def cannot_write(folder: Path) -> Unavailable:
    return Unavailable(f"The store cannot write to {folder}. Free some space on its disk.")


@contextmanager
def explaining_start(folder: Path) -> Iterator[None]:
    """On a full disk the engine does not start, and its driver does not say why."""
    try:
        yield
    except CasemillError as error:
        if folder.is_dir() and not _has_room(folder):
            raise cannot_write(folder) from error
        raise


class WriteGuard:
    def __init__(self, ask: Callable[[str], str], folder: Path) -> None:
        """`ask` runs a statement, and returns the lines of its result. `folder` is the engine's own."""
        self._ask, self._folder = ask, folder
        self._seen = self._fixed = self._failures()
        self._to_load: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="write guard", daemon=True)
        self._thread.start()

    @contextmanager
    def writing(self) -> Iterator[None]:
        fixed = self._fixed
        self.require_room()
        yield
        if self._failures() != fixed:
            raise cannot_write(self._folder)

    def require_room(self) -> None:
        if self._seen != self._fixed or not _has_room(self._folder):
            raise cannot_write(self._folder)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """After a failed write, parts are damaged and tables briefly missing: any error then is transient."""
        fixed = self._fixed
        try:
            yield
        except Exception as error:
            if self._failures() != fixed:
                raise cannot_write(self._folder) from error
            raise

    def _failures(self) -> int:
        return int(self._ask(_FAILURES) or 0)

    def _watch(self) -> None:
        while not self._closing.wait(_LOOK_SECONDS):
            try:
                self._seen = self._failures()
                if self._seen != self._fixed:
                    self._fix()
            except Exception:
                log.warning("The store could not be fixed yet", exc_info=True)

    def _fix(self) -> None:
        self._ask("SYSTEM STOP CLEANUP")
        self._ask("SYSTEM STOP MERGES")
        if not _has_room(self._folder):
            return
        log.warning("A write to the disk failed, so the tables are being loaded again")
        earlier = set(self._ask(_DROPS).splitlines())
        self._to_load |= set(self._ask(_TABLES).splitlines())
        remove_cut_mutations(str(self._folder))
        for table in self._to_load:
            self._ask(f"DETACH TABLE IF EXISTS {table} SYNC")
            self._ask(f"ATTACH TABLE {table}")
        for drop in set(self._ask(_DROPS).splitlines()) - earlier:  # erasure could not reach into them
            self._ask(drop)
        self._fixed = self._seen

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
