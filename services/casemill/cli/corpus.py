"""`casemill corpus`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, confirmed, connect, fields_of, print_json, print_rows, say, tell
from casemill.cli.options import Yes
from casemill.lib.errors import BadInput, CasemillError, NotFound
from casemill.lib.formatting.counts import counted

if TYPE_CHECKING:
    from casemill.cli.documents import DocumentFile
    from casemill.client import Client
    from casemill_contracts.api.corpora import DocumentCheck

commands = typer.Typer(
    help="Register training, few-shot and retrieval data, so that cases which overlap it are found.",
    no_args_is_help=True,
)

_CHECKED_AT_ONCE = 200
_ADDED_AT_ONCE = 5000
_PASSAGE_CHARS = 300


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

    It is stored as redacted passages and fingerprints. Adding the same rows again changes nothing. A broken
    row is reported with its line, and the others still load.
    """
    from casemill.cli.documents import DocumentFile
    from casemill_contracts.api.corpora import Document, NewUpload

    source = DocumentFile(file, column)
    with connect() as client:
        upload = client.corpora.begin(NewUpload(name=name, use=use.value)).upload
        rows = 0
        try:
            for batch in source.batches(_ADDED_AT_ONCE):
                rows += len(batch)
                client.corpora.add(upload, [row for row in batch if isinstance(row, Document)])
        except (CasemillError, KeyboardInterrupt):
            with suppress(CasemillError):
                client.corpora.discard(upload)
            raise
        if rows > _ADDED_AT_ONCE:
            tell(f"{file}: all {rows:,} rows are stored; indexing and embedding them…")
        before = _accepted(client)
        version = client.corpora.commit(upload)
        client.settle()
        lost = sorted(before - _accepted(client))
    if as_json:
        print_json([fields_of(version) | {"skipped": source.skipped, "no_longer_accepted": lost}])
        return
    skipped = f", {counted(source.skipped, 'row')} skipped" * bool(source.skipped)
    outcome = "added" if version.new else "as before"
    say(f"{version.label}: {counted(version.documents, 'document')} {outcome}{skipped}.")
    if version.fault:
        say(f"Cases that copy it are blocked, and the others wait in review. {version.fault}")
    elif not version.embedded and version.documents:
        say(
            "Exact and edited copies will be found, but no rewordings or translations: curation.embeddings is off."
        )
    elif version.embedded < version.documents:
        say(
            f"Exact and edited copies will be found in all documents. The first {version.embedded:,} are embedded "
            "(curation.embedded_characters); in the rest, a rewording is found only if it shares rare words."
        )
    if lost:
        say(
            f"No longer accepted: {counted(len(lost), 'case')}. See `casemill cases list` and `casemill snapshot list`."
        )


def _accepted(client: "Client") -> set[str]:
    from casemill_contracts.api.cases import CaseFilter

    return {row.case_id for row in client.cases.list(CaseFilter(state="accepted"))}


@commands.command()
def check(file: File, column: Column = None, as_json: AsJson = False) -> None:
    """Check each row of a file against every corpus, and say admit, review or block.

    Nothing is stored. A row that cannot be read or checked gets `review`.
    """
    from casemill.cli.documents import DocumentFile

    source = DocumentFile(file, column)
    with connect() as client:
        results = _checked(client, source)
        print_json(results) if as_json else _print_checks(results)


def _checked(client: "Client", source: "DocumentFile") -> Iterator["DocumentCheck"]:
    from casemill_contracts.api.corpora import Document, DocumentCheck

    for batch in source.batches(_CHECKED_AT_ONCE):
        checked = iter(client.corpora.check([row for row in batch if isinstance(row, Document)]))
        for row in batch:
            if isinstance(row, Document):
                yield next(checked)
            else:
                yield DocumentCheck(line=row.line, decision="review", matches=[], not_checked=[row.reason])


def _print_checks(results: Iterator["DocumentCheck"]) -> None:
    decisions: Counter[str] = Counter()
    gaps: Counter[str] = Counter()
    for row in results:
        decisions[row.decision] += 1
        gaps.update(row.not_checked)
        for match in row.matches[:1]:
            where = f"{match.label}, line {match.line}"
            how = "translation" if match.is_translation else match.method.replace("_", " ")
            say(f"line {row.line}: {row.decision} ({how} {match.score:.2f}; {where})")
            say(f"  {match.why}")
            if match.passage:
                passage = " ".join(match.passage.split())
                say(f"  > {passage[:_PASSAGE_CHARS]}{'…' * (len(passage) > _PASSAGE_CHARS)}")
    say(", ".join(f"{decisions[name]:,} {name}" for name in ("admit", "review", "block")))
    for gap, count in gaps.most_common():
        say(f"{count:,} of the rows: {gap}")


@commands.command("list")
def list_corpora(as_json: AsJson = False) -> None:
    """List the versions of every corpus."""
    with connect(only="corpora") as client:
        print_rows(
            client.corpora.list(),
            lambda row: {
                "name": row.name,
                "version": row.version,
                "use": row.use,
                "state": row.state,
                "documents": row.documents,
                "embedded": row.embedded,
                "by": row.by,
                "at": row.at,
            },
            as_json=as_json,
            empty="There are no corpora. Register one with `casemill corpus add NAME FILE --use training`.",
        )


@commands.command()
def withdraw(
    name: Name,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete a corpus's passages, fingerprints and embeddings, and wait until they are gone from the disk."""
    with connect() as client:
        if not yes:
            versions = list(client.corpora.list(name))
            if not versions:
                raise NotFound("No corpus has that name. `casemill corpus list` shows them.")
            name = versions[0].name
            documents = sum(row.documents for row in versions if row.state == "ready")
            tell(
                f"This deletes {name}, with {counted(documents, 'document')}. New cases will not be checked against it."
            )
            if not confirmed("Withdraw it?"):
                raise BadInput("Nothing was withdrawn. Answer y, or pass --yes.")
        receipt = client.corpora.withdraw(name)
    if as_json:
        print_json([receipt])
        return
    say(f"Withdrew {name}, and took {counted(receipt.documents, 'document')} off the disk.")
    say(f"Not reached: {'; '.join(receipt.not_reached)}.")
