"""`casemill release`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import (
    AsJson,
    connect,
    fields_of,
    iso,
    print_json,
    print_rows,
    print_table,
    say,
    tell,
)
from casemill.cli.options import Reason
from casemill.lib.formatting.changes import changes_words, difference_words, level_words, margin_words

if TYPE_CHECKING:
    from casemill_contracts.api.rollout import CanaryLine, ShownRelease


commands = typer.Typer()
release = typer.Typer(help="Track releases from candidate to canary and production.", no_args_is_help=True)
commands.add_typer(release, name="release")

Name = Annotated[str, typer.Argument(help="The release's name, such as support-v7.")]


def _announce(found: "ShownRelease", as_json: bool) -> None:
    if as_json:
        print_json([found])
        return
    last = found.moves[-1]
    say(f"{found.name}: {found.state}, citing report {found.report_hash[:12]}.")
    if found.evidence:
        say(f"Evidence: {found.evidence.summary}.")
    if last.overridden:
        say(f"Overridden until {iso(last.override_until)[:16]} UTC: {'; '.join(last.overridden)}.")
    if found.open_objections:
        say(f"Objections: {'; '.join(found.open_objections)}.")
    if last.other:
        say(f"{last.other}: {'production' if found.state == 'retired' else 'retired'}.")


@release.command()
def add(
    name: Name,
    report: Annotated[str, typer.Option(help="The id, hash or short hash of a report that tested it.")],
    reason: Reason,
    app: Annotated[str, typer.Option(help="Its application. Each has one release in production.")] = "",
    model: Annotated[str, typer.Option(help="The model that its live requests name.")] = "",
    prompt_version: Annotated[str, typer.Option(help="The prompt version that its live requests name.")] = "",
    as_json: AsJson = False,
) -> None:
    """Add a release, in the state `candidate`."""
    from casemill_contracts.api.rollout import NewRelease

    with connect() as client:
        new = NewRelease(
            name=name, report=report, reason=reason, app=app, model=model, prompt_version=prompt_version
        )
        _announce(client.releases.add(new), as_json)


@release.command()
def move(
    name: Name,
    state: Annotated[str, typer.Argument(help="staged, canary, production or retired.")],
    reason: Reason,
    report: Annotated[str | None, typer.Option(help="A report to cite, if not the last one.")] = None,
    override: Annotated[
        str | None,
        typer.Option(help="Move it despite objections, which are ignored for this long, such as 3d."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Move a release to another state. That needs a passing report, or --override."""
    from casemill_contracts.api.rollout import NewMove

    with connect() as client:
        wanted = NewMove(state=state.lower(), reason=reason, report=report, override=override)
        _announce(client.releases.move(name, wanted), as_json)


@release.command()
def traffic(
    name: Name,
    model: Annotated[str | None, typer.Option(help="The model that its live requests name.")] = None,
    prompt_version: Annotated[
        str | None, typer.Option(help="The prompt version that its live requests name.")
    ] = None,
) -> None:
    """Show or correct how a release's live requests are recognised. An empty value matches any."""
    from casemill_contracts.api.rollout import ReleaseTraffic

    with connect() as client:
        if model is None and prompt_version is None:
            found = client.releases.get(name)
        else:
            found = client.releases.name_traffic(
                name, ReleaseTraffic(model=model, prompt_version=prompt_version)
            )
    say(f"{name}: model {found.model or 'any'}, prompt version {found.prompt_version or 'any'}.")


@release.command()
def rollback(name: Name, reason: Reason, as_json: AsJson = False) -> None:
    """Retire a release, and restore the one that it replaced in production."""
    from casemill_contracts.api.rollout import ReleaseChange

    with connect() as client:
        found = client.releases.roll_back(name, ReleaseChange(reason=reason))
        _announce(found, as_json)
        if (other := found.moves[-1].other) and (objections := client.releases.get(other).open_objections):
            tell(f"Objections to the report of {other}: {'; '.join(objections)}.")


@release.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a release's state, the evidence of its report, and any objections."""
    with connect() as client:
        _announce(client.releases.get(name), as_json)


@release.command("list")
def list_releases(as_json: AsJson = False) -> None:
    """List releases, the most recently changed first."""
    with connect(only="releases") as client:
        empty = "There are no releases. Record one with `casemill release add`."
        print_rows(
            client.releases.list(),
            lambda row: {
                "name": row.name,
                "state": row.state,
                "app": row.app,
                "at": row.at,
                "by": row.by,
                "override": "EXPIRED" if row.override_expired else row.override_until,
                "objections": "; ".join(row.open_objections),
            },
            as_json=as_json,
            empty=empty,
        )


@release.command()
def history(name: Name, as_json: AsJson = False) -> None:
    """Show a release's changes of state, oldest first."""
    with connect() as client:
        print_rows(
            client.releases.get(name).moves,
            lambda row: {
                "at": row.at,
                "state": row.state,
                "kind": row.kind,
                "by": row.by,
                "reason": row.reason,
                "report": f"rpt_{row.report_hash[:20]}",
            },
            as_json=as_json,
            empty="",
        )


def _cells(line: "CanaryLine") -> dict[str, str | None]:
    """Only the difference has its bounds, which decide. --json has each version's own too."""
    unit, change = line.unit, line.difference
    offline = (level_words(each, unit) for each in (line.offline_baseline, line.offline_candidate))
    return {
        "signal": line.title,
        "production": level_words(line.production.value if line.production else None, unit),
        "canary": level_words(line.canary.value if line.canary else None, unit),
        "difference": difference_words(unit, " to ", change.low, change.high) if change else None,
        "": line.reading,
        "margin": f"{margin_words(line.margin, unit)}: {line.standing}" if line.margin else None,
        "offline report": None if line.offline_candidate is None else " → ".join(offline),
    }


@release.command()
def canary(
    name: Name,
    share: Annotated[
        str | None, typer.Option(help="The share of sessions that it should be getting, such as 0.05 or 5%.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare a canary's live sessions with production's, and say: continue, promote or roll back."""
    with connect() as client:
        found = client.releases.canary(name, share)
    tell(
        f"{found.canary_sessions:,} sessions of {name}, {found.production_sessions:,} of "
        f"{found.production or 'other versions'}; {found.mixed_sessions:,} saw both and are left out. "
        f"Labels: {found.label_source or 'none yet'}."
    )
    if not (found.canary_sessions and found.production_sessions):
        tell(f"If both versions have had traffic, check `casemill release traffic {name}`.")
    for summary in found.alerts.values():
        tell(f"Drift: {summary}")
    if as_json:
        advice = found.model_dump(mode="json", include={"verdict", "reason", "split_problems"})
        print_json(fields_of(line) | advice for line in found.lines)
        return
    if found.canary_sessions and found.production_sessions:
        print_table(map(_cells, found.lines))
    say(f"Verdict: {found.verdict.replace('_', ' ')}. {found.reason}")


@release.command()
def predictions(
    app: Annotated[str, typer.Option(help="Only this application's releases.")] = "", as_json: AsJson = False
) -> None:
    """Show how well offline reports predicted the latest canaries."""
    with connect() as client:
        record = client.releases.predictions(app)
    print_rows(
        record.canaries,
        lambda row: {
            "release": row.release,
            "report": f"{row.report_verdict}, {row.evidence_level}",
            "canary": row.verdict.replace("_", " "),
            "offline → live": "\n".join(
                f"{each.title}: {changes_words(each.unit, ' → ', each.offline, each.live.value)}"
                for each in row.predictions
            ),
        },
        as_json=as_json,
        empty="No release has been a canary yet.",
    )
    tell(record.summary)
    for each in record.signals:
        tell(
            f"{each.title}: within the live bounds in {each.held} of {each.canaries}, "
            f"and typically {margin_words(each.typical_miss, each.unit)} off."
        )
