"""The entry point: every command, and how errors end the process."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from casemill.cli import (
    access,
    curation,
    dead_letters,
    demo,
    doctor,
    drift,
    erase,
    gate,
    imports,
    ingest,
    judges,
    labeling,
    leaks,
    lineage,
    paging,
    quality,
    redact,
    releases,
    replay,
    requests,
    sampling,
    serve,
    sessions,
    topics,
)
from casemill.cli.common import say, tell
from casemill.lib.errors import CasemillError

app = typer.Typer(
    name="casemill",
    help="The feedback loop for LLM applications in production.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo,
    ingest,
    imports,
    requests,
    sessions,
    topics,
    serve,
    dead_letters,
    redact,
    drift,
    paging,
    sampling,
    quality,
    labeling,
    leaks,
    curation,
    replay,
    judges,
    gate,
    releases,
    lineage,
    erase,
    doctor,
    access,
):
    app.add_typer(module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"casemill {version('casemill')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _first_sentence(text: str | None) -> str:
    return " ".join((text or "").split()).partition(". ")[0].rstrip(".") + "."


def _summarise(group: typer.Typer) -> None:
    """Lists of commands then wrap each one's first sentence, instead of cutting it short."""
    for command in group.registered_commands:
        command.short_help = _first_sentence(command.help or command.callback.__doc__)
    for inner in group.registered_groups:
        own = inner.typer_instance
        assert own is not None
        listing = own.registered_callback
        inner.short_help = _first_sentence(listing.callback.__doc__ if listing else own.info.help or None)
        _summarise(own)


_summarise(app)


def collect_garbage_less_often() -> None:
    # A batch is many short-lived objects without cycles. The default of 700 spends a tenth of the CPU on them.
    gc.set_threshold(20_000)


def main() -> None:
    collect_garbage_less_often()
    atexit.register(gc.freeze)  # or Python would look through every module for cycles as it ends
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale
    try:
        app()
    except CasemillError as error:
        tell(f"Error: {error}")
        sys.exit(2 if error.status < 500 else 5)
    except Exception as error:
        # Python's own report would print the message, which can quote text, and exit like a FAIL verdict.
        from casemill.platform.logs import text_free_traceback

        tell(f"{text_free_traceback(error)}\nError: Casemill failed. Please report the lines above.")
        sys.exit(5)
