"""`casemill snapshot`."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from casemill.cli.cases import Output, Reason
from casemill.cli.common import AsJson, connect, counted, print_json, print_rows, say, tell
from casemill.cli.exports import export_to
from casemill.lib.errors import BadInput

commands = typer.Typer(help="Freeze, name, compare and export sets of cases.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="A snapshot's id or alias.")]
Alias = Annotated[str, typer.Argument(help="The alias.")]


def _path(name: str, kind: str = "snapshots") -> str:
    return f"/v1/{kind}/{quote(name, safe='')}"


def _warnings(row: dict[str, Any]) -> list[str]:
    notes = ["retired"] * row["retired"] + [f"not comparable: {why}" for why in row["not_comparable"]]
    notes += [f"not reproducible: it has lost {row['missing_cases']:,} of its cases"] * (
        not row["reproducible"]
    )
    return notes + ["not checked against training data"] * (not row["training_checked"])


def _holdout(row: dict[str, Any]) -> str:
    exposure = f", {counted(row['holdout_runs'], 'run')} and {counted(row['holdout_views'], 'view')}"
    return str(row["holdout"] + exposure * (row["holdout"] != "none"))


def _print(row: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json([row])
        return
    manifest = row["manifest"]
    aliases = "".join(f" ({alias})" for alias in row["aliases"])
    say(f"{row['snapshot_id']}{aliases}: {counted(row['cases'], 'case')}")
    tallies = {name: manifest["profile"][name] for name in ("split", "tier", "origin")}
    lines = {
        name: ", ".join(f"{count:,} {value.replace('_', ' ')}" for value, count in counts.items())
        for name, counts in (tallies | {"left out": manifest["removed"]}).items()
    }
    lines["groups"] = "{count:,}, the largest of {largest:,}".format(**manifest["profile"]["groups"])
    lines |= {name: ", ".join(manifest[name]) for name in ("parents", "corpora")} | {"holdout": _holdout(row)}
    for name, text in (*lines.items(), *(("note", note) for note in _warnings(row))):
        if text:
            say(f"{name.capitalize():<10}{text}")


@commands.command()
def create(
    alias: Annotated[str | None, typer.Argument(help="The alias to point at it.")] = None,
    tier: Annotated[list[str] | None, typer.Option(help="Only this tier; repeat for more.")] = None,
    slices: Annotated[
        list[str] | None, typer.Option("--slice", metavar="NAME=VALUE", help="Only cases in this slice.")
    ] = None,
    case: Annotated[list[str] | None, typer.Option(help="Only this case; repeat for more.")] = None,
    holdout: Annotated[
        float, typer.Option(help="The share of groups to seal as a holdout, such as 0.2.")
    ] = 0,
    calibration: Annotated[float, typer.Option(help="The share of groups to set aside for judges.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Freeze the accepted cases. If nothing has changed, the alias keeps its snapshot."""
    wanted = dict(pair.partition("=")[::2] for pair in slices or ())
    if not all(wanted.values()) or len(wanted) < len(slices or ()):
        raise BadInput("Write --slice as NAME=VALUE, such as language=zh, and give each name once.")
    selection = {"tiers": tier or [], "slices": wanted, "case_ids": case or []}
    with connect() as api:
        api.settle()
        shares = {"holdout": holdout, "calibration": calibration}
        _print(api.post("/v1/snapshots", {"alias": alias} | selection | shares), as_json)


@commands.command("list")
def list_snapshots(as_json: AsJson = False) -> None:
    """List snapshots, newest first."""
    with connect() as api:
        print_rows(
            api.rows("/v1/snapshots"),
            {name: name for name in ("snapshot_id", "aliases", "cases", "created_at")}
            | {"holdout": _holdout, "notes": _warnings},
            as_json=as_json,
            empty="There are no snapshots. Make one with `casemill snapshot create NAME`.",
        )


@commands.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Print a snapshot's manifest, and how far it can be trusted today."""
    with connect() as api:
        _print(api.get(_path(name)), as_json)


@commands.command()
def health(name: Name, as_json: AsJson = False) -> None:
    """Show its coverage of recent traffic, its stale cases and its holdout's exposure."""
    with connect() as api:
        found = api.get(f"{_path(name)}/health")
    if as_json:
        print_json([found])
        return
    say(f"{found['snapshot_id']}: {counted(found['cases'], 'case')}; holdout: {_holdout(found)}")
    for note in _warnings(found):
        say(f"Note: {note}")
    say()
    print_rows(
        found["coverage"],
        {
            "slice": "slice",
            "traffic": lambda row: f"{row['traffic_share']:.1%} ({row['requests']:,})",
            "cases": lambda row: f"{row['case_share']:.1%} ({row['cases']:,})",
            "coverage": lambda row: "gap" if row["gap"] else "ok",
        },
        as_json=False,
        empty="There is no traffic to compare it with.",
    )
    say()
    print_rows(found["stale"], ["case_id", "case_version", "why"], as_json=False, empty="No case is stale.")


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
    with connect() as api:
        if save:
            wanted = {"how": "diff", "first": old, "second": new, "alias": save}
            _print(api.post("/v1/snapshot-combinations", wanted), as_json)
            return
        print_rows(
            api.rows(f"{_path(new)}/changes", since=old),
            ["case_id", "change", "old_version", "new_version", "old_split", "new_split"],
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
    """Make a snapshot of the cases of both that still pass. Of two versions of a case, the later wins."""
    with connect() as api:
        wanted = {"how": "merge", "first": first, "second": second, "alias": into}
        _print(api.post("/v1/snapshot-combinations", wanted), as_json)


@commands.command("alias")
def move_alias(alias: Alias, target: Name) -> None:
    """Point an alias at a snapshot. A new alias is a branch."""
    with connect() as api:
        say(f"{alias} is {api.call('PUT', _path(alias, 'aliases'), {'snapshot': target})['snapshot_id']}.")


@commands.command()
def rollback(alias: Alias) -> None:
    """Undo an alias's latest move. Repeat it to go further back."""
    with connect() as api:
        say(f"{alias} is {api.post(_path(alias, 'aliases') + '/rollback')['snapshot_id']} again.")


@commands.command()
def history(alias: Alias, as_json: AsJson = False) -> None:
    """List every move of an alias."""
    with connect() as api:
        columns = ["number", "snapshot_id", "rollback", "by", "at"]
        print_rows(api.rows(_path(alias, "aliases")), columns, as_json=as_json, empty="It has never moved.")


@commands.command()
def export(
    name: Annotated[str, typer.Argument(help="A snapshot without its holdout, or one split as NAME:SPLIT.")],
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Write its cases with their ids, for evaluation only. Exporting a holdout counts as a view."""
    with export_to(output) as write, connect() as api:
        count = write(api.rows(f"{_path(name)}/cases"))
        snapshot = api.get(_path(name.partition(":")[0]))
    sealed = " Its holdout is exported only as NAME:holdout." * (
        snapshot["holdout"] != "none" and ":" not in name
    )
    tell(f"Exported {counted(count, 'case')} of {snapshot['snapshot_id']}.{sealed}")
    for note in _warnings(snapshot):
        tell(f"Note: {note}")


@commands.command("open")
def open_holdout(name: Name, reason: Reason, as_json: AsJson = False) -> None:
    """Open a holdout for debugging. Its cases become a regression set, and can never be sealed again."""
    with connect() as api:
        _print(api.post(f"{_path(name)}/marks", {"kind": "opened", "reason": reason}), as_json)


@commands.command()
def retire(name: Name, reason: Reason, as_json: AsJson = False) -> None:
    """Retire a snapshot for good. The text of cases that no other snapshot holds then expires as usual."""
    with connect() as api:
        _print(api.post(f"{_path(name)}/marks", {"kind": "retired", "reason": reason}), as_json)
