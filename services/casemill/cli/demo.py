"""`casemill demo`."""

import os
import shlex
import shutil
import sys
import textwrap
from typing import Annotated

import typer

from casemill.cli.common import say

commands = typer.Typer()

_MARGIN = 11


@commands.command()
def demo(
    chinese: Annotated[
        bool,
        typer.Option(
            "--chinese",
            help="Add Chinese customers. Their cases need the multilingual model (480 MB to fetch).",
        ),
    ] = False,
) -> None:
    """Follow one thumbs-down of a generated shop to a fix and its canary, in a data folder that each demo replaces."""
    from casemill.client import for_command
    from casemill.demo.folder import fresh_settings
    from casemill.demo.tour import Tour
    from casemill.platform.settings.settings import load_settings

    settings, width = fresh_settings(load_settings()), min(shutil.get_terminal_size((110, 24)).columns, 110)
    say("The shop, its model and the labels below are scripted. All that they feed is the real product.\n")
    with for_command(settings) as client:
        for part, lines in Tour(client, chinese=chinese).parts().items():
            for number, line in enumerate(lines()):
                margin = f"{'' if number else part:<{_MARGIN}}"
                say(textwrap.fill(line, width, initial_indent=margin, subsequent_indent=" " * _MARGIN))
    program = "casemill" if shutil.which("casemill") else os.path.relpath(sys.argv[0])
    say("\nTo look around, start the console and open the link that it prints:\n")
    say(f"  CASEMILL_DATA_DIR={shlex.quote(str(settings.data_dir))} {shlex.quote(program)} serve")
    say("\nTo do the same yourself with a real LangGraph agent, follow docs/tutorial.md.")
