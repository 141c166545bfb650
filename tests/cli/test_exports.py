import csv
import json
import os
import stat

import pytest
from pyarrow import parquet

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


ROWS = [
    {"id": "=1+1", "weight": None, "messages": [{"content": '退款,\n"now"'}]},
    {"id": "b", "weight": 2, "late": True},
    {"id": "c", "weight": 0.5},
]


def exported(path):
    with export_to(path) as write:
        assert write(iter(ROWS)) == 3
    return path


def test_a_csv_has_every_column_and_no_formula(tmp_path):
    with exported(tmp_path / "rows.CSV").open(encoding="utf-8-sig", newline="") as file:
        first, second, _ = csv.DictReader(file)
    assert (first["id"], json.loads(first["messages"])) == ("'=1+1", ROWS[0]["messages"])
    assert second == {"id": "b", "weight": "2", "messages": "", "late": "true"}


def test_a_parquet_column_is_not_typed_or_dropped_by_the_first_row(tmp_path):
    columns = parquet.read_table(exported(tmp_path / "rows.parquet")).to_pydict()
    assert (columns["weight"], columns["late"]) == ([None, 2, 0.5], [None, True, None])


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.jsonl.gz"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    with pytest.raises(BadInput, match=r"in \.jsonl or \.csv or \.parquet"):
        exported(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_name_that_ends_in_json_gets_json_lines_and_is_told_so(tmp_path, capsys):
    assert list(map(json.loads, exported(tmp_path / "rows.json").read_text().splitlines())) == ROWS
    assert "will hold JSON Lines" in capsys.readouterr().err
