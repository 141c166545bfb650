"""`casemill redact`: the pipeline's redaction, run on the user's own machine."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from casemill.cli.common import tell
from casemill.lib.errors import BadInput

commands = typer.Typer()

_SURROGATE = re.compile("[\ud800-\udfff]")


@commands.command()
def redact(
    file: Annotated[
        Path,
        typer.Argument(
            help="Rows with a `text` field: JSON Lines, CSV or Parquet. By default standard input.",
            show_default=False,
        ),
    ] = Path("-"),
    deep: Annotated[
        bool,
        typer.Option(
            "--deep", help="Also run the slower, more thorough pass that text gets before anyone reads it."
        ),
    ] = False,
    _json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Try redaction on a file. Prints each row's redacted `text` and the removed `spans`, as JSON Lines.

    It uses this installation's key and settings. It stores nothing and needs no server.
    """
    from casemill.lib.files.rows import BrokenRow, read_rows
    from casemill.platform.settings.key import read_key
    from casemill.platform.settings.settings import load_settings
    from casemill.privacy.redactor import Redactor
    from casemill.privacy.spans import Unredactable

    settings = load_settings()
    redactor = Redactor(read_key(settings), settings.privacy.rules, settings.models_dir)
    skipped = 0
    for row in read_rows(file):
        try:
            if isinstance(row, BrokenRow):
                raise Unredactable(row.reason)
            original = _text_of(row.fields)
            text, spans = redactor.text(original, deep), redactor.find(original, deep)
        except Unredactable as reason:
            skipped += 1
            tell(f"{'standard input' if str(file) == '-' else file}, line {row.line}: {reason}")
            continue
        line = json.dumps({"text": text, "spans": [span._asdict() for span in spans]}, ensure_ascii=False)
        print(_SURROGATE.sub(lambda half: f"\\u{ord(half[0]):x}", line), flush=str(file) == "-")
    if skipped:
        raise BadInput(f"{skipped:,} of the rows gave no output. Fix the lines named above.")


def _text_of(fields: Mapping[str, Any]) -> str:
    from casemill.privacy.spans import Unredactable

    text = next((value for name, value in fields.items() if name.strip().lower() == "text"), None)
    if not isinstance(text, str):
        raise Unredactable("no `text` field that holds a string")
    return text
