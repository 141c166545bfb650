"""`casemill corpus`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from casemill.cli.common import AsJson, confirmed, connect, counted, print_json, print_rows, say, tell
from casemill.lib.errors import BadInput, CasemillError, NotFound

if TYPE_CHECKING:
    from casemill.client import Api

commands = typer.Typer(help="Register the data that cases must not overlap.", no_args_is_help=True)

_CHECKED_AT_ONCE = 200
_ADDED_AT_ONCE = 5000


class Use(StrEnum):
    TRAINING = "training"
    FEW_SHOT = "few-shot"
    RETRIEVAL = "retrieval"


Name = Annotated[str, typer.Argument(help="The corpus.")]
File = Annotated[
    Path, typer.Argument(help="Rows of `text` or `messages`: JSON Lines, CSV or Parquet; - reads stdin.")
]
Column = Annotated[
    str | None, typer.Option(help="The column that holds the text, if it has an unusual name.")
]


@commands.command()
def add(
    name: Name,
    file: File,
    use: Annotated[
        Use, typer.Option(case_sensitive=False, help="What the model or application does with it.")
    ],
    column: Column = None,
    as_json: AsJson = False,
) -> None:
    """Register a corpus, or add to one, and check the accepted cases against it.

    It is kept as redacted passages and fingerprints. Adding the same rows again changes nothing. A broken
    row is reported with its line, and the others still load.
    """
    from casemill.cli.documents import DocumentFile

    source = DocumentFile(file, column)
    with connect() as api:
        path = f"/v1/corpus-uploads/{api.post('/v1/corpus-uploads', {'name': name, 'use': use})['upload']}"
        rows = 0
        try:
            for batch in source.batches(_ADDED_AT_ONCE):
                rows += len(batch)
                api.post(f"{path}/documents", [row for row in batch if "turns" in row])
        except (CasemillError, KeyboardInterrupt):
            with suppress(CasemillError):
                api.call("DELETE", path)
            raise
        if rows > _ADDED_AT_ONCE:
            tell(f"{file}: all {rows:,} rows are stored; sorting their fingerprints…")
        before = _accepted(api)
        version = api.post(f"{path}/commit")
        api.settle()
        lost = sorted(before - _accepted(api))
    if as_json:
        print_json([version | {"skipped": source.skipped, "no_longer_accepted": lost}])
        return
    label = f"{version['name']}@{version['version']}"
    skipped = f", {counted(source.skipped, 'row')} skipped" * bool(source.skipped)
    say(
        f"{label}: {counted(version['documents'], 'document')} {'added' if version['new'] else 'as before'}{skipped}."
    )
    if version["embedded"] < version["documents"]:
        say(
            f"Rewordings can be found in {version['embedded']:,} of them: embeddings cover English lines, "
            "up to curation.embedded_characters. Copies and edits are found in all."
        )
    if lost:
        say(
            f"No longer accepted: {counted(len(lost), 'case')}. See `casemill cases list` and `casemill snapshot list`."
        )


def _accepted(api: "Api") -> set[str]:
    return {row["case_id"] for row in api.rows("/v1/cases", state="accepted")}


@commands.command()
def check(file: File, column: Column = None, as_json: AsJson = False) -> None:
    """Check each row against every corpus, in order: admit, review or block.

    Nothing is stored. A row that cannot be read gets `review`, since a check that could not run admits nothing.
    """
    from casemill.cli.documents import DocumentFile

    source = DocumentFile(file, column)
    with connect() as api:

        def results() -> Iterator[dict[str, Any]]:
            for batch in source.batches(_CHECKED_AT_ONCE):
                checked = iter(api.post("/v1/corpus-checks", [row for row in batch if "turns" in row]))
                for row in batch:
                    unread = {"decision": "review", "matches": [], "not_checked": [row.get("problem")]}
                    yield next(checked) if "turns" in row else {"line": row["line"]} | unread

        if as_json:
            print_json(results())
        else:
            _print_checks(results())


def _print_checks(results: Iterator[dict[str, Any]]) -> None:
    decisions: Counter[str] = Counter()
    gaps: Counter[str] = Counter()
    for row in results:
        decisions[row["decision"]] += 1
        gaps.update(row["not_checked"])
        for match in row["matches"][:1]:
            where = f"{match['corpus']}@{match['corpus_version']}, line {match['line']}"
            how = f"{match['method'].replace('_', ' ')} {match['score']:.2f}"
            say(f"line {row['line']}: {row['decision']} ({how}; {where})")
    say(", ".join(f"{decisions[name]:,} {name}" for name in ("admit", "review", "block")))
    for gap, count in gaps.most_common():
        say(f"{count:,} of the rows: {gap}")


@commands.command("list")
def list_corpora(as_json: AsJson = False) -> None:
    """List the versions of every corpus."""
    with connect() as api:
        print_rows(
            api.rows("/v1/corpora"),
            ["name", "version", "use", "state", "documents", "embedded", "by", "at"],
            as_json=as_json,
            empty="There are no corpora. Register one with `casemill corpus add NAME FILE --use training`.",
        )


@commands.command()
def withdraw(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a corpus's passages, fingerprints and embeddings, and return when they are off the disk."""
    with connect() as api:
        if not yes:
            versions = [row for row in api.rows("/v1/corpora") if row["name"] == name]
            if not versions:
                raise NotFound("No corpus has that name. `casemill corpus list` shows them.")
            documents = sum(row["documents"] for row in versions if row["state"] == "ready")
            tell(
                f"This deletes {name}, with {counted(documents, 'document')}. New cases will not be checked against it."
            )
            if not confirmed("Withdraw it?"):
                raise BadInput("Nothing was withdrawn. Answer y, or pass --yes.")
        receipt = api.call("DELETE", f"/v1/corpora/{quote(name, safe='')}")
    if as_json:
        print_json([receipt])
        return
    say(f"Withdrew {name}, and took {counted(receipt['documents'], 'document')} off the disk.")
    say(f"Not reached: {'; '.join(receipt['not_reached'])}.")
