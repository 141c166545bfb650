import os
import stat

import pytest

from casemill.cli.exports import export_to
from casemill.lib.errors import BadInput, Unavailable


def test_an_export_that_breaks_off_leaves_the_earlier_file_as_it_was(tmp_path):
    def rows():
        yield {"id": 1}
        raise Unavailable

    (file := tmp_path / "rows.jsonl").write_text("earlier")
    with pytest.raises(Unavailable), export_to(file) as write:
        write(rows())
    assert (file.read_text(), list(tmp_path.iterdir())) == ("earlier", [file])


def test_a_file_keeps_its_links_and_permissions(tmp_path):
    (file := tmp_path / "private").touch(0o600)
    (link := tmp_path / "latest").symlink_to(file)
    with export_to(link) as write:
        write([{"id": 1}])
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ('{"id": 1}\n', 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with export_to(pipe) as write:
            write([{"id": 1}])
        assert reader.read() == b'{"id": 1}\n'


@pytest.mark.parametrize("name", ["missing/rows.jsonl", "file/rows.jsonl", "."])
def test_a_place_that_cannot_be_written_is_refused_before_the_export_starts(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="Cannot write"), export_to(tmp_path / name):
        pytest.fail("It started.")
