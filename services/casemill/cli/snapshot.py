"""`casemill snapshot`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.cases import Slices, slices_of
from casemill.cli.common import AsJson, connect, print_json, print_rows, print_table, say, tell
from casemill.cli.exports import export_to
from casemill.cli.options import Output, Reason
from casemill.cli.topics import with_names
from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.shares import percent

if TYPE_CHECKING:
    from casemill_contracts.api.snapshots import Snapshot, SnapshotTrust


commands = typer.Typer(
    help="Create, compare and export snapshots: fixed sets of cases.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(help="A snapshot's alias, id or short hash.")]
Alias = Annotated[str, typer.Argument(help="The alias.")]


def _warnings(row: "SnapshotTrust") -> list[str]:
    notes = ["retired"] * row.retired + [f"not comparable: {why}" for why in row.not_comparable]
    notes += [f"not reproducible: it has lost {row.missing_cases:,} of its cases"] * (not row.reproducible)
    return notes + ["not checked against training data"] * (not row.training_checked)


def _holdout(row: "SnapshotTrust") -> str:
    exposure = f", {counted(row.holdout_runs, 'run')} and {counted(row.holdout_views, 'view')}"
    return row.holdout + exposure * (row.holdout != "none")


def _print(row: "Snapshot", as_json: bool) -> None:
    if as_json:
        print_json([row])
        for note in row.holdout_notes:
            tell(note)
        return
    manifest = row.manifest
    aliases = "".join(f" ({alias})" for alias in row.aliases)
    say(f"{row.snapshot_id}{aliases}: {counted(row.cases, 'case')}")
    tallies = {name: manifest.profile[name] for name in ("split", "tier", "origin")}
    lines = {
        name: ", ".join(f"{count:,} {value.replace('_', ' ')}" for value, count in counts.items())
        for name, counts in (tallies | {"left out": manifest.removed}).items()
    }
    lines["groups"] = "{count:,}, the largest of {largest:,}".format(**manifest.profile["groups"])
    lines |= {
        "parents": ", ".join(manifest.parents),
        "corpora": ", ".join(manifest.corpora),
        "holdout": _holdout(row),
    }
    for name, text in (
        *lines.items(),
        *(("note", note) for note in (*row.holdout_notes, *_warnings(row))),
    ):
        if text:
            say(f"{name.capitalize():<10}{text}")


@commands.command()
def create(
    alias: Annotated[str | None, typer.Argument(help="A name (alias) for the snapshot.")] = None,
    tier: Annotated[list[str] | None, typer.Option(help="Only this tier; repeat for more.")] = None,
    slices: Slices = None,
    case: Annotated[list[str] | None, typer.Option(help="Only this case; repeat for more.")] = None,
    holdout: Annotated[
        float, typer.Option(help="The share of case groups to keep unseen as a holdout, such as 0.2.")
    ] = 0,
    calibration: Annotated[
        float, typer.Option(help="The share of case groups to keep for calibrating judges.")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Make a snapshot of the accepted cases. If nothing has changed, the alias keeps its snapshot."""
    from casemill_contracts.api.snapshots import NewSnapshot

    wanted = slices_of(slices)
    with connect() as client:
        client.settle()
        new = NewSnapshot(
            alias=alias,
            tiers=tier or [],
            slices=wanted,
            case_ids=case or [],
            holdout=holdout,
            calibration=calibration,
        )
        _print(client.snapshots.create(new), as_json)


@commands.command("list")
def list_snapshots(as_json: AsJson = False) -> None:
    """List snapshots, newest first."""
    with connect(only="snapshots") as client:
        print_rows(
            client.snapshots.list(),
            lambda row: {
                "snapshot_id": row.snapshot_id,
                "aliases": row.aliases,
                "cases": row.cases,
                "created_at": row.created_at,
                "holdout": _holdout(row),
                "notes": ["few cases sealed"] * bool(row.holdout_shortfall) + _warnings(row),
            },
            as_json=as_json,
            empty="There are no snapshots. Make one with `casemill snapshot create NAME`.",
        )


@commands.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show what a snapshot contains, and any warnings about it."""
    with connect() as client:
        _print(client.snapshots.get(name), as_json)


@commands.command()
def health(name: Name, as_json: AsJson = False) -> None:
    """Show how well a snapshot covers recent traffic, its stale cases, and how often its holdout was used."""
    with connect() as client:
        found = client.snapshots.health(name)
        names = with_names(client, (row.slice for row in found.coverage))
    if as_json:
        print_json([found])
        return
    say(f"{found.snapshot_id}: {counted(found.cases, 'case')}; holdout: {_holdout(found)}")
    for note in _warnings(found):
        say(f"Note: {note}")
    say()
    coverage = (
        {
            "slice": names.get(row.slice, row.slice),
            "traffic": f"{percent(row.traffic_share)} ({row.requests:,})",
            "cases": f"{percent(row.case_share)} ({row.cases:,})",
            "coverage": "gap" if row.gap else "ok",
        }
        for row in found.coverage
    )
    print_table(coverage, "There is no traffic to compare it with.")
    say()
    stale = (
        {"case_id": row.case_id, "case_version": row.case_version, "why": row.why} for row in found.stale
    )
    print_table(stale, "No case is stale.")


@commands.command()
def diff(
    old: Name,
    new: Name,
    save: Annotated[
        str | None, typer.Option(metavar="ALIAS", help="Make a snapshot of the added and edited cases.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the cases that were added, removed, edited or moved to another split."""
    from casemill_contracts.api.snapshots import Combination

    with connect() as client:
        if save:
            wanted = Combination(how="diff", first=old, second=new, alias=save)
            _print(client.snapshots.combine(wanted), as_json)
            return
        print_rows(
            client.snapshots.changes(new, since=old),
            lambda row: {
                "case_id": row.case_id,
                "change": row.change,
                "old_version": row.old_version,
                "new_version": row.new_version,
                "old_split": row.old_split,
                "new_split": row.new_split,
            },
            as_json=as_json,
            empty="They hold the same cases.",
        )


@commands.command()
def merge(
    first: Name,
    second: Name,
    into: Annotated[str | None, typer.Option(metavar="ALIAS", help="The alias to point at it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Merge two snapshots, keeping the cases that still pass the admission checks. A case's later version wins."""
    from casemill_contracts.api.snapshots import Combination

    with connect() as client:
        wanted = Combination(how="merge", first=first, second=second, alias=into)
        _print(client.snapshots.combine(wanted), as_json)


@commands.command("alias")
def move_alias(alias: Alias, target: Name) -> None:
    """Point an alias at a snapshot. The alias is created if it is new."""
    from casemill_contracts.api.snapshots import AliasTarget

    with connect() as client:
        say(f"{alias} is {client.snapshots.move_alias(alias, AliasTarget(snapshot=target)).snapshot_id}.")


@commands.command()
def rollback(alias: Alias) -> None:
    """Undo an alias's latest move. Repeat it to go further back."""
    with connect() as client:
        say(f"{alias} is {client.snapshots.roll_alias_back(alias).snapshot_id} again.")


@commands.command()
def history(alias: Alias, as_json: AsJson = False) -> None:
    """List every move of an alias."""
    with connect() as client:
        print_rows(
            client.snapshots.alias_history(alias),
            lambda row: {
                "number": row.number,
                "snapshot_id": row.snapshot_id,
                "kind": "rollback" if row.rollback else "move",
                "by": row.by,
                "at": row.at,
            },
            as_json=as_json,
            empty="It has never moved.",
        )


@commands.command()
def export(
    name: Annotated[str, typer.Argument(help="A snapshot without its holdout, or one split as NAME:SPLIT.")],
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Export a snapshot's cases, for evaluation only. Exporting a holdout counts as a view."""
    with export_to(output) as write, connect() as client:
        count = write(client.snapshots.cases(name).as_json())
        snapshot = client.snapshots.get(name.partition(":")[0])
    sealed = " Its holdout is exported only as NAME:holdout." * (
        snapshot.holdout != "none" and ":" not in name
    )
    tell(f"Exported {counted(count, 'case')} of {snapshot.snapshot_id}.{sealed}")
    for note in _warnings(snapshot):
        tell(f"Note: {note}")


@commands.command("open")
def open_holdout(name: Name, reason: Reason, as_json: AsJson = False) -> None:
    """Open a holdout for debugging. Its cases become a regression set, and can never be sealed again."""
    from casemill_contracts.api.snapshots import NewMark

    with connect() as client:
        _print(client.snapshots.mark(name, NewMark(kind="opened", reason=reason)), as_json)


@commands.command()
def retire(name: Name, reason: Reason, as_json: AsJson = False) -> None:
    """Retire a snapshot permanently. The text of cases that no other snapshot holds then expires as usual."""
    from casemill_contracts.api.snapshots import NewMark

    with connect() as client:
        _print(client.snapshots.mark(name, NewMark(kind="retired", reason=reason)), as_json)
