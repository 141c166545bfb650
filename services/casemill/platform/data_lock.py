"""Who holds a data folder. chDB admits one process, so the others find it here or wait their turn."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from casemill.lib.errors import BadInput


class Address(NamedTuple):
    url: str
    token: str


def _notice(data_dir: Path) -> Path:
    return data_dir / "server.json"


@contextmanager
def hold(data_dir: Path, *, is_store: bool = True) -> Iterator[Address | None]:
    """Take the folder and yield None, or yield the address of the server that has it.

    A new folder is worth a word only if the data is stored there, and not on a ClickHouse server.
    """
    try:
        is_new = not data_dir.exists()
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"Cannot use {data_dir} as the data folder: {error.strerror}. Set CASEMILL_DATA_DIR."
        ) from None
    if is_new and is_store:
        print(
            f"Created the data folder {data_dir.resolve()}. To use one that exists, set CASEMILL_DATA_DIR; "
            "for a server elsewhere, CASEMILL_URL.",
            file=sys.stderr,
        )
    lock, waited = FileLock(data_dir / "lock"), False
    while True:
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
        if server := announced(data_dir):
            yield server
            return
        if not waited:
            print("Waiting for another casemill command that is using the data folder…", file=sys.stderr)
        waited = True
        time.sleep(0.1)
    try:
        _notice(data_dir).unlink(missing_ok=True)  # left by a server that was killed
        yield None
    finally:
        lock.release()


def announced(data_dir: Path) -> Address | None:
    try:
        return Address(**json.loads(_notice(data_dir).read_text()))
    except FileNotFoundError:
        return None


@contextmanager
def announce(data_dir: Path, address: Address) -> Iterator[None]:
    """Let the folder's owner reach this server. Whoever can read the folder has its data already."""
    draft = data_dir / f"server.{os.getpid()}"
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(address._asdict()))
    draft.replace(_notice(data_dir))
    try:
        yield
    finally:
        _notice(data_dir).unlink(missing_ok=True)
