"""Files that are derived from code. `make generate` writes them, and a test fails while one is stale."""

from pathlib import Path

from tools.generate.reference import NOTE, reference_pages
from tools.generate.schemas import schemas

ROOT = Path(__file__).parents[2]


FOLDERS = {
    ROOT / "contracts/schemas": schemas,
    ROOT / "docs/reference": reference_pages,
}


def derived_files():
    return {folder / name: text for folder, derive in FOLDERS.items() for name, text in derive().items()}


def files_on_disk():
    """Without the written pages that share a folder with the derived ones."""
    files = {path: path.read_text("utf-8") for folder in FOLDERS for path in folder.glob("*")}
    return {path: text for path, text in files.items() if path.suffix != ".md" or text.startswith(NOTE)}
