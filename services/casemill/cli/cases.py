"""`casemill cases`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casemill.cli.common import AsJson, connect, fields_of, print_json, print_rows, say, tell
from casemill.cli.exports import export_to
from casemill.cli.options import Output, Reason
from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.lib.formatting.counts import counted

if TYPE_CHECKING:
    from casemill.client import Client
    from casemill_contracts.api.cases import CaseAction, Decision, ExportedCase, ImportedCase

commands = typer.Typer(help="Write, review and export cases.", no_args_is_help=True)

_WRITTEN_AT_ONCE = 200
_TIERS = "smoke, critical, broad, safety or adversarial."

CaseId = Annotated[str, typer.Argument(help="The case.")]
CaseIds = Annotated[list[str], typer.Argument(help="The cases.")]
Version = Annotated[int | None, typer.Option(min=1, help="A version of the case. By default, the latest.")]
Slices = Annotated[
    list[str] | None, typer.Option("--slice", metavar="NAME=VALUE", help="Only cases in this slice.")
]


def slices_of(pairs: list[str] | None) -> dict[str, str]:
    wanted = dict(pair.partition("=")[::2] for pair in pairs or ())
    if not all(wanted.values()) or len(wanted) < len(pairs or ()):
        raise BadInput("Write --slice as NAME=VALUE, such as language=zh, and give each name once.")
    return wanted


def _standing(case: "ImportedCase | Decision | ExportedCase", state: str | None, reason: str | None) -> str:
    return f"{case.case_id} v{case.case_version}: {(state or '').replace('_', ' ')} ({reason})"


@commands.command("list")
def list_cases(
    state: Annotated[
        str | None, typer.Option(help="candidate, in_review, accepted, rejected or retired.")
    ] = None,
    tier: Annotated[str | None, typer.Option(help=_TIERS)] = None,
    as_json: AsJson = False,
) -> None:
    """List the latest version of each case, with its state and the reason for it. No text is shown."""
    from casemill_contracts.api.cases import CaseFilter

    state = state and state.strip().lower().replace(" ", "_").replace("-", "_")
    with connect(only="cases") as client:
        print_rows(
            client.cases.list(CaseFilter(state=state, tier=tier)),
            lambda row: {
                "case_id": row.case_id,
                "case_version": row.case_version,
                "state": row.state,
                "tier": row.tier,
                "risk": row.risk,
                "owner": row.owner,
                "synthetic": row.synthetic and row.synthetic.change,
                "reason": row.reason,
            },
            as_json=as_json,
            empty="There are no such cases. Label samples, or write cases and run `casemill cases import FILE`.",
        )


@commands.command()
def show(case_id: CaseId, version: Version = None, as_json: AsJson = False) -> None:
    """Print a case as YAML that can be edited and imported, with its checks and matches as comments."""
    import yaml

    with connect() as client:
        shown = client.cases.get(case_id, version)
    if as_json:
        print_json([shown])
        return
    notes = [_standing(shown.case, shown.state, shown.reason)]
    notes += [f"{c.name:<16}{c.outcome:<14}{c.detail}" for c in shown.checks]
    for match in shown.matches:
        where = match.case_id or f"{match.corpus}@{match.corpus_version}, line {match.line}"
        notes.append(f"matches {where}: {match.passage or '(not shown)'}")
        notes.append(f"  {match.why}")
    for line in "\n".join(notes).splitlines():
        say(f"# {line}".rstrip())
    fields = {name: value for name, value in fields_of(shown.case).items() if value not in (None, "", [], {})}
    say(yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=110).rstrip())


@commands.command("import")
def import_cases(
    file: Annotated[Path, typer.Argument(help="YAML, JSON Lines, CSV or Parquet.")], as_json: AsJson = False
) -> None:
    """Import cases from a file. Each is redacted and checked before it is accepted.

    A row with a known id makes a new version, if it changes anything. A broken row is reported with its
    line, and the others still load. The exit code is 0 if any row loaded, and 2 if none did.
    """
    counts: Counter[str] = Counter()
    with connect() as client:
        for line, result in _written(client, file):
            counts["broken" if result.error else str(result.state) if result.changed else "unchanged"] += 1
            if result.error:
                tell(f"{file}:{line}: {result.error}")
            elif as_json:
                print_json([{"line": line} | fields_of(result)])
            elif result.changed and result.state != "accepted":
                say(_standing(result, result.state, result.reason))
    if counts.keys() <= {"broken"}:
        raise BadInput("No row could be loaded." if counts else f"{file} has no cases.")
    if not as_json:
        say(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in sorted(counts.items())))


def _written(client: "Client", file: Path) -> Iterator[tuple[int, "ImportedCase"]]:
    from casemill.cli.case_files import read_cases
    from casemill.lib.files.rows import FileRow
    from casemill_contracts.api.cases import ImportedCase

    rows = read_cases(file)
    while batch := list(islice(rows, _WRITTEN_AT_ONCE)):
        fields = [row.fields for row in batch if isinstance(row, FileRow)]
        results = iter(client.cases.write(fields))
        for row in batch:
            yield row.line, next(results) if isinstance(row, FileRow) else ImportedCase(error=row.reason)


@commands.command()
def edit(
    case_ids: CaseIds,
    tier: Annotated[str | None, typer.Option(help=_TIERS)] = None,
    risk: Annotated[str | None, typer.Option(help="low, medium or high.")] = None,
    owner: Annotated[str | None, typer.Option(help="Who is responsible for it.")] = None,
    review_on: Annotated[
        str | None, typer.Option(help="When it is due for review, such as 2026-12-31.")
    ] = None,
    training: Annotated[
        bool | None,
        typer.Option("--grant-training/--revoke-training", help="Whether it may be used for training."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a new version of cases. To change text, checks or stubs, import what `cases show` prints."""
    changes = {
        "tier": tier,
        "risk": risk,
        "owner": owner,
        "review_on": review_on,
        "training_granted": training,
    }
    if all(value is None for value in changes.values()):
        raise BadInput("Say what to change, such as --tier critical.")
    _write_each(case_ids, "case_id", changes, as_json)


@commands.command("share-stubs")
def share_stubs(
    file: Annotated[
        Path, typer.Argument(help="YAML or JSON with a list of stubs; an empty one removes them.")
    ],
    case_ids: Annotated[
        list[str] | None, typer.Argument(help="By default, every case that is accepted or in review.")
    ] = None,
    tier: Annotated[list[str] | None, typer.Option(help="Only this tier; repeat for more.")] = None,
    slices: Slices = None,
    as_json: AsJson = False,
) -> None:
    """Give several cases the same stubs (canned tool results). This replaces their shared stubs, not their own."""
    from casemill.cli.case_files import read_stubs

    stubs, wanted = read_stubs(file), slices_of(slices)
    if case_ids and (tier or wanted):
        raise BadInput("Either name the cases or choose them with --tier and --slice, not both.")
    if not case_ids:
        with connect() as client:
            case_ids = [
                case.case_id
                for case in client.cases.list()
                if case.state not in ("rejected", "retired")
                and (not tier or case.tier in tier)
                and wanted.items() <= case.slices.items()
            ]
    if not case_ids:
        raise BadInput("There are no such cases. `casemill cases list` shows them.")
    _write_each(case_ids, "case_id", {"shared_stubs": stubs}, as_json)
    tell("Existing snapshots do not change. Make a new one with `casemill snapshot create NAME`.")


@commands.command()
def derive(
    parents: Annotated[list[str], typer.Argument(help="The parent cases. Each gives one new case.")],
    replace: Annotated[
        tuple[str, str] | None, typer.Option(help="Replace the user's words.", metavar="OLD NEW")
    ] = None,
    rewrite: Annotated[str | None, typer.Option(help="Replace the question with this rewording.")] = None,
    append: Annotated[str | None, typer.Option(help="Text to add to the question.")] = None,
    typos: Annotated[bool, typer.Option("--typos", help="Misspell the question.")] = False,
    inject: Annotated[
        str | None, typer.Option(help="Text to add to the first retrieved passage or tool result.")
    ] = None,
    drop_passage: Annotated[
        str | None, typer.Option(help="Remove this retrieved passage.", metavar="ID")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What reports call this kind of change.")] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(help="The expected outcome, if not the parent's: answer, refusal or handoff."),
    ] = None,
    says: Annotated[
        list[str] | None,
        typer.Option(help="A phrase that the answer must contain, instead of the parent's checks."),
    ] = None,
    never_says: Annotated[
        list[str] | None, typer.Option(help="A phrase that the answer must not contain.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a synthetic variant of each case, with one change.

    It must pass the parent's checks, unless --expect or --says states another outcome.
    """
    edits = {"replace": replace, "rewrite": rewrite, "append": append, "typos": typos, "inject": inject}
    change = {key: value for key, value in (edits | {"drop_passage": drop_passage}).items() if value}
    if len(change) != 1:
        raise BadInput(
            "Give one change: --replace, --rewrite, --append, --typos, --inject or --drop-passage."
        )
    fields = {
        "change": change | {"name": name},
        "outcomes": [each.strip().lower() for each in expect or ()],
        "required": [{"type": "phrase", "text": text} for text in says or ()],
        "forbidden": [{"type": "phrase", "text": text} for text in never_says or ()],
    }
    _write_each(parents, "parent", fields, as_json)


def _write_each(case_ids: list[str], key: str, fields: dict[str, Any], as_json: bool) -> None:
    results = []
    with connect() as client:
        for start in range(0, len(case_ids), _WRITTEN_AT_ONCE):
            part = case_ids[start : start + _WRITTEN_AT_ONCE]
            results += client.cases.write([{key: case_id} | fields for case_id in part])
    named = zip(case_ids, results, strict=True)
    _report([(each.case_id or case_id, each.error or each) for case_id, each in named], as_json)


def _report(results: Sequence[tuple[str, "ImportedCase | Decision | str"]], as_json: bool) -> None:
    """Each case's id comes with its result, or with why it has none."""
    for case_id, result in results:
        if isinstance(result, str):
            tell(f"{case_id}: {result}")
        elif as_json:
            print_json([result])
        else:
            say(_standing(result, result.state, result.reason))
    if failed := sum(isinstance(result, str) for _, result in results):
        raise BadInput(f"{failed:,} of {len(results):,} cases were left as they were.")


def _decide(
    case_ids: list[str], action: "CaseAction", reason: str, version: int | None, as_json: bool
) -> None:
    from casemill_contracts.api.cases import Decision, Ruling

    results: list[tuple[str, Decision | str]] = []
    with connect() as client:
        ruling = Ruling(action=action, reason=reason, version=version)
        for case_id in case_ids:
            try:
                results.append((case_id, client.cases.decide(case_id, ruling)))
            except (NotFound, Conflict) as error:
                results.append((case_id, str(error)))
    _report(results, as_json)


@commands.command()
def accept(case_ids: CaseIds, reason: Reason, version: Version = None, as_json: AsJson = False) -> None:
    """Accept cases that are in review. One with a check that could not run cannot be accepted."""
    _decide(case_ids, "accept", reason, version, as_json)


@commands.command()
def reject(case_ids: CaseIds, reason: Reason, version: Version = None, as_json: AsJson = False) -> None:
    """Reject cases. They stay out until `cases restore`."""
    _decide(case_ids, "reject", reason, version, as_json)


@commands.command()
def retire(case_ids: CaseIds, reason: Reason, as_json: AsJson = False) -> None:
    """Keep cases out of future snapshots until `cases restore`. Existing snapshots do not change."""
    _decide(case_ids, "retire", reason, None, as_json)


@commands.command()
def restore(case_ids: CaseIds, reason: Reason, version: Version = None, as_json: AsJson = False) -> None:
    """Bring back cases that a curator rejected or retired. They go through the checks again."""
    _decide(case_ids, "restore", reason, version, as_json)


@commands.command()
def recheck(case_ids: CaseIds, version: Version = None, as_json: AsJson = False) -> None:
    """Run the admission checks again on cases that are not accepted. Rejected and retired cases stay so."""
    _decide(case_ids, "recheck", "", version, as_json)


@commands.command("export-training")
def export_training(
    name: Annotated[
        str, typer.Argument(help="A name for the export, which is registered as a training corpus.")
    ],
    case_ids: Annotated[
        list[str] | None, typer.Argument(help="By default, every case that may be used for training.")
    ] = None,
    output: Output = None,
) -> None:
    """Export cases for training, after which they no longer serve for evaluation.

    A case is refused if it lacks --grant-training, or is in the same group as a holdout case. The exit code
    is 2 if all were refused.
    """
    from casemill_contracts.api.cases import TrainingRequest

    with export_to(output) as write, connect() as client:
        export = client.cases.export_for_training(TrainingRequest(name=name, case_ids=case_ids or []))
        for case_id, reason in export.refused.items():
            tell(f"Refused {case_id}: {reason}")
        if not export.rows:
            hint = "" if export.refused else " Grant some with `casemill cases edit ID --grant-training`."
            raise BadInput(f"No case may be exported for training.{hint}")
        count = write(map(fields_of, export.rows))
        client.settle()
    tell(f"Exported {counted(count, 'case')}, registered as the training corpus {export.corpus}.")
