"""The embedded data folder, which one process holds at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def private_temporary_files(data_dir: Path) -> Iterator[None]:
    """Keep temporary files in the data folder, and sweep away those of a killed process.

    chDB takes every insert through such a file, and erasure must be able to vouch for all copies.
    """
    folder = data_dir.resolve() / "tmp"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    before, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = before
