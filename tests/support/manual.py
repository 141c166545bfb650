"""The README and the docs, read as a reader would: their code blocks and the commands in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    """Each command of the page's shell blocks, with the indented lines that continue it."""
    return [
        command.strip()
        for block in blocks(page, "sh")
        for command in re.findall(r"^\S.*(?:\n .*)*", block, re.MULTILINE)
    ]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
