"""Reading cases from the user's files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from casemill.cli.code_files import CodeFiles
from casemill.cli.dataset_rows import dataset_case
from casemill.lib.bodies.exported import input_of, side_of
from casemill.lib.errors import BadInput, explain
from casemill.lib.files.exports import export_of
from casemill.lib.files.rows import MAX_ROW_CHARS, BrokenRow, FileRow, read_rows
from casemill_contracts.stubs import Stubbed

_MAX_NODES = 200_000
_SHARED = {"stubs", "shared_stubs"}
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
    rows = _yaml_rows(path) if path.suffix.lower() in (".yaml", ".yml") else map(_case, read_rows(path))
    return map(CodeFiles(path.parent).read_into, rows)


def read_stubs(path: Path) -> list[Any]:
    """A YAML or JSON file with a list of stubs, alone or under `stubs`."""
    with _content(path) as content:
        stubs = _json(path, content) if path.suffix.lower() == ".json" else _yaml(path, content)
    if isinstance(stubs, dict) and len(stubs) == 1 and stubs.keys() <= _SHARED:
        (stubs,) = stubs.values()
    if not isinstance(stubs, list):
        raise BadInput(
            f"{path} holds no list of stubs. Write each as `- {{name: get_order, result: shipped}}`."
        )
    return list(_valid(path, stubs))


def _json(path: Path, content: bytes) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}:{error.lineno}: not valid JSON ({error.msg}).") from None


def _yaml(path: Path, content: bytes) -> Any:
    loader = _Loader(content)
    node = loader.get_single_node()
    if problem := node and _flaw(node):
        raise BadInput(f"{path} {problem}.")
    return node and loader.construct_document(node)


def _case(row: FileRow | BrokenRow) -> FileRow | BrokenRow:
    """Of an export's row only the text counts. Its id, such as `request-1`, could be another case's."""
    if isinstance(row, BrokenRow):
        return row
    if not (export := export_of(row.fields)):
        return dataset_case(row)
    if export not in ("batch_request", "langfuse_trace"):
        return BrokenRow(row.line, _PART_OF_A_TRACE)
    return FileRow(row.line, {"prompt": input_of(row.fields), "response": side_of(row.fields, "output")})


def _yaml_rows(path: Path) -> list[FileRow | BrokenRow]:
    """A case, a list of them, `cases:` with such a list and the `stubs:` that they share, or several of those."""
    rows: list[FileRow | BrokenRow] = []
    with _content(path) as content:
        loader = _Loader(content)
        while loader.check_node():
            nodes, stubs = _case_nodes(loader.get_node())
            if problem := stubs and _flaw(stubs):
                raise BadInput(f"{path}:{stubs.start_mark.line + 1}: the list of stubs {problem}.")
            shared = {"shared_stubs": _valid(path, loader.construct_document(stubs))} if stubs else {}
            for node in nodes:
                line = node.start_mark.line + 1
                if not isinstance(node, yaml.MappingNode):
                    rows.append(BrokenRow(line, "is not a mapping of a case's fields"))
                elif problem := _flaw(node):
                    rows.append(BrokenRow(line, problem))
                else:
                    rows.append(FileRow(line, shared | loader.construct_document(node)))
    return rows


def _valid(path: Path, stubs: Any) -> Any:
    """A fault in them is told once, and not for each case."""
    try:
        Stubbed(stubs=stubs)
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error.errors())}. Nothing was imported.") from None
    return stubs


@contextmanager
def _content(path: Path) -> Iterator[bytes]:
    """Also words what goes wrong while the content is parsed."""
    try:
        if path.stat().st_size > MAX_ROW_CHARS:
            raise BadInput(f"{path} is larger than {MAX_ROW_CHARS >> 20} MiB. Use JSON Lines.")
        yield path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        where = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{path}{where}: not valid YAML ({error.problem}). Nothing was imported.") from None
    except (yaml.YAMLError, UnicodeError, RecursionError):
        raise BadInput(f"Cannot read {path}: it is not UTF-8 text, or is nested too deeply.") from None


def _case_nodes(node: Any) -> tuple[list[Any], Any]:
    """A document's cases, and the stubs that they share."""
    stubs = None
    if isinstance(node, yaml.MappingNode):
        keys = {str(key.value): value for key, value in node.value}
        others = keys.keys() - {"cases"}
        if "cases" in keys and len(keys) == len(node.value) <= 2 and others <= _SHARED:
            node, stubs = keys["cases"], next((keys[each] for each in others), None)
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node] * bool(node.value), stubs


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
