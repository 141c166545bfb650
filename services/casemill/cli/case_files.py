"""Reading cases from the user's files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from casemill.lib.bodies.exported import input_of, side_of
from casemill.lib.errors import BadInput
from casemill.lib.files.exports import export_of
from casemill.lib.files.rows import MAX_ROW_CHARS, BrokenRow, FileRow, read_rows

_MAX_NODES = 200_000
_PART_OF_A_TRACE = (
    "is a span, a result or a score from another tool, and no case by itself; "
    "import the file with `casemill run`, and label its samples"
)


class _Loader(yaml.SafeLoader):
    """Reads `No` and `12:30` as the text that a person meant, where YAML 1.1 sees false and 750."""


def _as_typed(loader: yaml.SafeLoader, node: Any) -> Any:
    try:
        return json.loads(node.value.lower())
    except ValueError:
        return node.value


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_typed)


def read_cases(path: Path) -> Iterator[FileRow | BrokenRow]:
    return iter(_yaml_rows(path)) if path.suffix.lower() in (".yaml", ".yml") else map(_case, read_rows(path))


def _case(row: FileRow | BrokenRow) -> FileRow | BrokenRow:
    """Of an export's row only the text counts. Its id, such as `request-1`, could be another case's."""
    if isinstance(row, BrokenRow) or not (export := export_of(row.fields)):
        return row
    if export not in ("batch_request", "langfuse_trace"):
        return BrokenRow(row.line, _PART_OF_A_TRACE)
    return FileRow(row.line, {"prompt": input_of(row.fields), "response": side_of(row.fields, "output")})


def _yaml_rows(path: Path) -> list[FileRow | BrokenRow]:
    """A case, a list of them, `cases:` with such a list, or several documents of those."""
    rows: list[FileRow | BrokenRow] = []
    try:
        if path.stat().st_size > MAX_ROW_CHARS:
            raise BadInput(f"{path} is larger than {MAX_ROW_CHARS >> 20} MiB. Use JSON Lines.")
        loader = _Loader(path.read_bytes())
        while loader.check_node():
            for node in _case_nodes(loader.get_node()):
                line = node.start_mark.line + 1
                if not isinstance(node, yaml.MappingNode):
                    rows.append(BrokenRow(line, "is not a mapping of a case's fields"))
                elif problem := _flaw(node):
                    rows.append(BrokenRow(line, problem))
                else:
                    rows.append(FileRow(line, loader.construct_document(node)))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        where = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{path}{where}: not valid YAML ({error.problem}). Nothing was imported.") from None
    except (yaml.YAMLError, RecursionError):
        raise BadInput(f"Cannot read {path}: it is not UTF-8 text, or is nested too deeply.") from None
    return rows


def _case_nodes(node: Any) -> list[Any]:
    if isinstance(node, yaml.MappingNode) and [key.value for key, _ in node.value] == ["cases"]:
        node = node.value[0][1]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node] * bool(node.value)


def _flaw(root: yaml.Node) -> str | None:
    waiting = [root]
    for _ in range(_MAX_NODES):
        if not waiting:
            return None
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            if len({str(key.value) for key, _ in node.value}) < len(node.value):
                return "gives a key twice, and the first would be lost"
            waiting += [value for _, value in node.value]
    return f"has more than {_MAX_NODES:,} values once its aliases are expanded"
