"""The commands that show and edit the guideline."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, say
from casemill.lib.errors import BadInput, NotFound

if TYPE_CHECKING:
    from casemill_contracts.api.team import Guideline

labels = typer.Typer()
commands = typer.Typer()

_MOST_CHARS = 200_000


@labels.command()
def guidelines(as_json: AsJson = False) -> None:
    """List every version of the labeling guideline, with its text and failure codes."""
    with connect() as client:
        _show(list(client.team.guidelines()), as_json)


@commands.command()
def guideline(
    version: Annotated[str | None, typer.Argument(help="By default, the current one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show one version of the labeling guideline, with its failure codes."""
    with connect() as client:
        found = [
            each
            for each in client.team.guidelines()
            if (each.version == version if version else each.current)
        ]
    if not found:
        raise NotFound("There is no such version. `casemill labels guidelines` lists them.")
    _show(found, as_json)


@commands.command()
def edit_guideline(
    text: Annotated[
        typer.FileText | None,
        typer.Option(encoding="utf-8-sig", help="A file with the new text, or - for stdin."),
    ] = None,
    codes: Annotated[
        typer.FileText | None,
        typer.Option(
            encoding="utf-8-sig", help="A file with all the codes, on lines such as `tone: Rude or cold`."
        ),
    ] = None,
    code: Annotated[
        list[str] | None,
        typer.Option(metavar="'NAME: DESCRIPTION'", help="Add or describe a code. Repeatable."),
    ] = None,
    remove_code: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Remove a code. Repeatable.")
    ] = None,
    based_on: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Refuse the edit unless this is still the current version."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save a new version of the labeling guideline. Whatever you do not give stays as it is."""
    from casemill_contracts.api.team import GuidelineEdit

    if not (text or codes or code or remove_code):
        raise BadInput("Say what changes, with --text, --codes, --code or --remove-code.")
    with connect() as client:
        current = next(each for each in client.team.guidelines() if each.current)
        described = {name: current.descriptions.get(name, "") for name in current.codes}
        if codes:
            described = _listed("--codes", _read("--codes", codes).splitlines())
        for name, description in _listed("--code", code or ()).items():
            described[name] = description or described.get(name, "")
        for name in _listed("--remove-code", remove_code or ()):
            if described.pop(name, None) is None:
                raise BadInput(f"The guideline has no code {name}. It has {', '.join(described)}.")
        edit = GuidelineEdit(
            based_on=based_on or current.version,
            text=_read("--text", text) if text else current.text,
            codes=tuple(described),
            descriptions=described,
        )
        saved = client.team.edit_guideline(edit)
    if as_json:
        print_json([saved])
    else:
        say(f"{'Nothing changed. ' * (saved.version == current.version)}Version {saved.version} is in force.")


def _read(option: str, file: typer.FileText) -> str:
    try:
        text = file.read(_MOST_CHARS + 1)
    except UnicodeDecodeError:
        raise BadInput(f"The file of {option} is not plain text. Save it as UTF-8.") from None
    if len(text) > _MOST_CHARS:
        raise BadInput(f"The file of {option} has over {_MOST_CHARS:,} characters.")
    return text


def _listed(option: str, lines: Iterable[str]) -> dict[str, str]:
    from casemill_contracts.codes import listed_codes

    try:
        return listed_codes(lines)
    except ValueError as error:
        raise BadInput(f"{option}, {error}.") from None


def _show(found: "list[Guideline]", as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    for each in found:
        made = f"since {each.since:%Y-%m-%d %H:%M} UTC{f', by {each.by}' * bool(each.by)}"
        say(f"Version {each.version}{' (current)' * each.current}, {made}\nCodes: {', '.join(each.codes)}")
        for name, description in each.descriptions.items():
            say(f"  {name}: {description}")
        say(f"{each.text or 'Its text was not recorded.'}\n")
