import errno
import os
import shutil

import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.db.journal import Journal
from tests.support.erasure import request, request_ids
from tests.support.harness import running

NAMES = ("words", "word")


class Table(list):
    def take(self, blocks):
        self.extend(line for lines in blocks.values() for block in lines for line in block.split(b"\n"))


def recovered(folder):
    Journal(folder, (table := Table()).take).close()
    return table


@pytest.mark.parametrize("filler", [b"", b"\0" * 40], ids=["cut", "zeros"])
def test_a_cut_at_any_byte_keeps_every_whole_record_and_no_part_of_another(tmp_path, filler):
    journal, ends = Journal(tmp_path, Table().take), []
    for word in (b"one", b"two"):
        journal.append({NAMES: [word, word.upper()]}, ())
        (path,) = tmp_path.iterdir()
        ends.append(path.stat().st_size)
    data = path.read_bytes()
    journal.close()
    for size in range(len(data) + 1):
        path.write_bytes(data[:size] + filler)
        assert recovered(tmp_path) == [b"one", b"ONE", b"two", b"TWO"][: 2 * sum(end <= size for end in ends)]
        assert not path.exists()


@pytest.mark.parametrize("call", ["write", "fsync"])
def test_a_failed_write_is_not_acknowledged_and_hides_no_later_record(tmp_path, monkeypatch, call):
    journal, write = Journal(tmp_path, (table := Table()).take), os.write

    def fail(descriptor, data=b""):
        write(descriptor, data[:5])
        raise OSError(errno.ENOSPC, "No space left on device")

    journal.append({NAMES: [b"before"]}, ())
    with monkeypatch.context() as patched:
        patched.setattr(os, call, fail)
        with pytest.raises(Unavailable, match="Free some space"):
            journal.append({NAMES: [b"refused"]}, ())
    journal.append({NAMES: [b"after"]}, ())
    assert (table[0], recovered(tmp_path)) == (b"before", [b"after"])


def test_rows_are_synced_once_and_before_the_block_ends(tmp_path, monkeypatch):
    journal, synced = Journal(tmp_path, Table().take), []
    journal.append({NAMES: [b"first"]}, ())
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_size))
    with journal.syncing_once():
        journal.append({NAMES: [b"second"]}, ())
        journal.append({NAMES: [b"third"]}, ())
    assert synced == [path.stat().st_size for path in tmp_path.iterdir()]


@pytest.mark.embedded
def test_what_was_acknowledged_is_found_after_a_kill_and_leaves_the_journal(settings, empty_store, tmp_path):
    killed = tmp_path / "killed"
    shutil.copytree(empty_store, settings.data_dir, symlinks=True)
    shutil.copytree(empty_store, killed, symlinks=True)
    with running(settings) as casemill:
        casemill.application.transport.stop()  # or assembly would read the rows, and so have them inserted
        casemill.api.post("/v1/requests", [request("r1", "u1", "Write to ada@example.com")])
        (journal,) = settings.data_dir.glob("journal-*")
        assert (b"Write to <" in journal.read_bytes(), b"ada@" in journal.read_bytes()) == (True, False)
        for path in (journal, settings.data_dir / "redaction.key"):
            shutil.copy(path, killed)
    with running(settings.model_copy(update={"data_dir": killed})) as casemill:
        casemill.settle()
        assert request_ids(casemill) == ["r1"]
        assert not list(killed.glob("journal-*"))
