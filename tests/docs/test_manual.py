"""What the docs name must exist. Their shell blocks are run in tests/e2e/test_first_hour.py."""

import re
import tomllib

import pytest
import typer.main

from casemill.cli.main import app
from casemill.platform.settings.settings import Settings
from tests.support.manual import PAGES, ROOT, blocks, commands, prose

CLI = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_commands_and_their_options_exist(page):
    typed = [
        each
        for line in commands(page)
        for each in re.findall(r"\bcasemill ((?:[^|&;#)\n]|(?<=\\)\n)+)", line)
    ]
    for mention in (*typed, *re.findall(r"`casemill ([^`]+)`", prose(page))):
        command, words = CLI, mention.split()
        while words and hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
            command = command.commands[words.pop(0)]
        options = {
            "--help",
            *(name for each in command.params for name in (*each.opts, *each.secondary_opts)),
        }
        assert {word for word in words if word.startswith("--")} <= options, mention


def test_every_example_of_settings_is_valid_and_changes_something():
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    assert examples
    for example in examples:
        assert Settings(**tomllib.loads(example)) != Settings(), example


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)}" not in readme
    ] == []
