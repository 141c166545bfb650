import json

import pytest

from casemill.lib.files import rows
from casemill.lib.files.rows import BrokenRow, read_rows
from tests.support.otlp import CAPTURES, fragments_in, taken

ROWS = [{"n": n, "share": 0.5, "text": "é" * 100} for n in range(2000)]
DOCUMENTS = {
    "list": json.dumps(ROWS),
    "indented list": json.dumps(ROWS, indent=1),
    "page": json.dumps({"meta": {"page": 1}, "data": ROWS, "next_cursor": None}),
    "indented page": json.dumps({"runs": ROWS, "cursors": {}}, indent=1),
    "a row on each line": '{"data": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}",
    "pages": "\n".join(json.dumps({"data": part}) for part in (ROWS[:1500], ROWS[1500:], [])),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "rows").write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(tmp_path / "rows"))

    return read


@pytest.mark.parametrize("limit", [200_000, rows.MAX_ROW_CHARS])
@pytest.mark.parametrize("form", DOCUMENTS)
def test_a_list_or_a_page_gives_its_rows_whatever_its_size(read, monkeypatch, form, limit):
    monkeypatch.setattr(rows, "MAX_ROW_CHARS", limit)
    assert [row.fields for row in read(DOCUMENTS[form])] == ROWS


def test_a_large_list_that_breaks_off_gives_the_rows_before(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROW_CHARS", 200_000)
    *whole, broken = read(DOCUMENTS["list"][:-1] + ', {"text": SECRET}]')
    assert (len(whole), type(broken), "SECRET" in broken.reason) == (2000, BrokenRow, False)


def test_a_data_frame_s_default_json_is_read_by_row(read):
    document = {"prompt": {"0": "a", "1": "b"}, "n": {"0": 1, "1": 2}}
    assert [row.fields for row in read(json.dumps(document))] == [
        {"prompt": "a", "n": 1},
        {"prompt": "b", "n": 2},
    ]


def test_a_row_with_a_list_among_its_fields_is_no_page(read):
    row = {"id": 7, "data": [{"n": 1}]}
    assert [each.fields for each in read(json.dumps(row))] == [row]


@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_otlp_protobuf_is_read_bare_and_as_the_collector_writes_it(read, signal):
    path = min(CAPTURES.glob(f"*/*.{signal}.pb"))
    body, expected = path.read_bytes(), fragments_in(taken(path))
    (bare,), framed = read(body), read((len(body).to_bytes(4) + body) * 2)
    assert fragments_in(taken(bare.fields)) == expected != []
    assert [row.fields for row in framed] == [bare.fields] * 2


def test_a_phoenix_data_frame_may_have_its_index_as_a_column_too(read):
    (row,) = read("context.span_id,context.span_id,attributes.ai.operationId\na,a,b\n")
    assert row.fields == {"context.span_id": "a", "attributes.ai.operationId": "b"}
