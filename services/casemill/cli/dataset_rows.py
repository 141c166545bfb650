"""The items of a Langfuse, Phoenix or LangSmith dataset as written cases."""

from typing import Any

from casemill.lib.bodies.exported import side_of
from casemill.lib.files.rows import BrokenRow, FileRow
from casemill.lib.files.tables import column_name

_MARKS = {"dataset_id", "dataset_name", "source_trace_id", "node_id", "inputs"}
_INPUT = ("input", "inputs")
_EXPECTED = ("expected_output", "reference_outputs", "outputs", "output")
# The id goes too: as a case's own, one such as `item-1` would overwrite another dataset's.
_THE_TOOLS_OWN = {
    *_MARKS,
    *_INPUT,
    *_EXPECTED,
    *("id", "name", "status", "metadata", "splits", "version", "project_id", "attachments"),
    *("created_at", "updated_at", "modified_at", "media_references"),
    *("source", "source_observation_id", "source_run_id"),
}


def dataset_case(row: FileRow) -> FileRow | BrokenRow:
    """Any other row stays as it is. So does a column that no tool writes, such as a check that a person added."""
    heads = {column: column_name(str(column).partition(".")[0]) for column in row.fields}
    if _MARKS.isdisjoint(heads.values()) or set(_INPUT).isdisjoint(heads.values()):
        return row
    if side_of(row.fields, "status") == "ARCHIVED":
        return BrokenRow(row.line, "is archived in its dataset")
    added: dict[str, Any] = {
        column: row.fields[column] for column, head in heads.items() if head not in _THE_TOOLS_OWN
    }
    text = {"prompt": side_of(row.fields, *_INPUT), "response": side_of(row.fields, *_EXPECTED)}
    return FileRow(row.line, text | added)
