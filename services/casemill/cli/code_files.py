"""Putting the code of a case file's python checks into its rows, since a server has none of the user's files."""

import json
import tokenize
from contextlib import suppress
from pathlib import Path
from typing import Any

from casemill.cli.common import tell
from casemill.lib.errors import BadInput
from casemill.lib.files.rows import BrokenRow, FileRow
from casemill.lib.files.tables import column_name
from casemill_contracts.checks import MAX_CODE_CHARACTERS


class CodeFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._told = folder, set[str]()

    def read_into(self, row: FileRow | BrokenRow) -> FileRow | BrokenRow:
        if isinstance(row, BrokenRow):
            return row
        sides = (name for name in row.fields if column_name(str(name)) in ("required", "forbidden"))
        try:
            return FileRow(
                row.line, {**row.fields, **{name: self._checks(row.fields[name]) for name in sides}}
            )
        except BadInput as error:
            return BrokenRow(row.line, str(error))

    def _checks(self, cell: Any) -> Any:
        checks = cell
        if isinstance(cell, str):
            with suppress(ValueError, RecursionError):  # the server says what is wrong with it
                checks = json.loads(cell)
        return list(map(self._with_code, checks)) if isinstance(checks, list) else cell

    def _with_code(self, check: Any) -> Any:
        if not (isinstance(check, dict) and check.get("type") == "python"):
            return check
        if not isinstance(name := check.get("file"), str):
            raise BadInput("a python check needs a file and a function")
        if not check.get("source"):
            return check | {"source": self._read(name)}
        with suppress(BadInput):
            if name not in self._told and self._read(name) != check["source"]:
                self._told.add(name)
                tell(
                    f"{name} differs from the code in the case, which is kept. To use the file, remove `source`."
                )
        return check

    def _read(self, name: str) -> str:
        path = self._folder / name.replace("\\", "/")
        try:
            if path.suffix != ".py" or not path.is_file():
                raise BadInput(
                    f"there is no Python file {path}; paths are relative to the case file's folder"
                )
            with tokenize.open(path) as file:
                source = file.read(MAX_CODE_CHARACTERS + 1)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None
        except (SyntaxError, ValueError):
            raise BadInput(f"{path} is not UTF-8 text") from None
        if not 0 < len(source) <= MAX_CODE_CHARACTERS:
            raise BadInput(f"{path} is empty, or has more than {MAX_CODE_CHARACTERS:,} characters")
        return source
