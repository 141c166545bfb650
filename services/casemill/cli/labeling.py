"""`casemill labels`, `casemill tasks` and `casemill team`."""

import typer

from casemill.cli import label_files, tasks, team

commands = typer.Typer()
_labels = typer.Typer(help="Import, export and sync labels, and measure agreement.", no_args_is_help=True)
_tasks = typer.Typer(help="List, export and decide labeling tasks.", no_args_is_help=True)
for part in (label_files.labels, team.labels):
    _labels.add_typer(part)
for part in (tasks.tasks, label_files.tasks):
    _tasks.add_typer(part)
commands.add_typer(_labels, name="labels")
commands.add_typer(_tasks, name="tasks")
commands.add_typer(team.commands, name="team")
