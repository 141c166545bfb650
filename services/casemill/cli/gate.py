"""`casemill gate`, `casemill report` and `casemill plan`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_rows, say
from casemill.lib.errors import BadInput
from casemill.replaying.policy_file import read_policy
from casemill.replaying.reports import known_formats, report_text, save_report

if TYPE_CHECKING:
    from casemill_contracts.api.gate import IssuedReport

commands = typer.Typer()
reports = typer.Typer(help="List, save and sign off release reports.", no_args_is_help=True)
commands.add_typer(reports, name="report")

_EXIT_CODES = {"PASS": 0, "FAIL": 1, "INCONCLUSIVE": 3, "INCOMPLETE": 4}


PolicyFile = Annotated[
    Path | None,
    typer.Option(
        "--policy",
        help="A policy in YAML, or `known-bugs`: every case must pass, with no baseline.",
        metavar="FILE|NAME",
    ),
]
Side = Annotated[
    str | None, typer.Option(help="Its name in the results' config column, or its file.", metavar="NAME")
]
ReportName = Annotated[str, typer.Argument(help="A report's id or hash.", metavar="REPORT")]
Out = Annotated[
    list[Path] | None,
    typer.Option(
        help="Save the report as .html, .json, .md or .xml (JUnit). May be repeated.",
        metavar="FILE",
        callback=known_formats,
    ),
]


@commands.command()
def gate(
    run_id: Annotated[str | None, typer.Argument(help="A replay run.")] = None,
    results: Annotated[
        list[str] | None,
        typer.Option(
            help="Results from another tool: promptfoo, Inspect AI, lm-evaluation-harness, JUnit, or rows of "
            "case_id, config and passed. A file or a folder. Repeat it to give each side its own file.",
            metavar="[NAME=]FILE",
        ),
    ] = None,
    policy: PolicyFile = None,
    baseline: Side = None,
    candidate: Side = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="A field's column, such as passed=acc or slices.area=metadata.area.",
        ),
    ] = None,
    pass_at: Annotated[
        float | None, typer.Option(help="The lowest score that passes.", metavar="SCORE")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Decide whether a candidate may ship. Exits 0 for PASS, 1 FAIL, 3 INCONCLUSIVE, 4 INCOMPLETE.

    A PASS that cannot be trusted ("not sound"), as when its cases are in the training data, exits 4 too.

    A run is judged by the policy that it was started with. If --policy gives another, the report says so.
    Results without --baseline are judged only by the policy's minimum pass rates and other limits.
    """
    from casemill.cli.results import read_results
    from casemill_contracts.api.gate import NewReport

    if run_id and results and Path(run_id).exists():
        raise BadInput("Each file needs a --results of its own. For many reports, give their folder.")
    if (results or baseline or candidate or pairs or pass_at is not None) if run_id else not results:
        raise BadInput("Give either a run's id, or --results FILE with --candidate NAME and --baseline NAME.")
    if pass_at is not None and not math.isfinite(pass_at):
        raise BadInput("--pass-at must be a number.")
    rules, rows = policy and read_policy(policy), None
    if results:
        rows, candidate = read_results(results, baseline, candidate, pairs or (), pass_at)
    with connect() as client:
        wanted = NewReport(run_id=run_id, results=rows, baseline=baseline, candidate=candidate, policy=rules)
        report = client.reports.create(wanted)
        save_report(client.reports, report, out or [])
    print_json([report]) if as_json else print_report(report)
    raise typer.Exit(exit_code(report))


def exit_code(report: "IssuedReport") -> int:
    return _EXIT_CODES[report.outcome]


def print_report(report: "IssuedReport") -> None:
    # In one write: a pipe that closed half way would turn any verdict into exit code 1.
    say(report_text(report))


@reports.command("list")
def list_reports(
    run: Annotated[str | None, typer.Option(help="Only this run's.", metavar="RUN_ID")] = None,
    as_json: AsJson = False,
) -> None:
    """List reports, newest first."""
    with connect(only="reports") as client:
        print_rows(
            client.reports.list(run),
            lambda row: {
                "report_id": row.report_id,
                "verdict": row.verdict,
                "candidate": row.candidate,
                "baseline": row.baseline,
                "snapshot": row.snapshot_id[:13],
                "cases": row.cases,
                "evidence_level": row.evidence_level,
                "created_at": row.created_at,
            },
            as_json=as_json,
            empty="There are no reports. `casemill replay` and `casemill gate` make them.",
        )


@reports.command()
def show(name: ReportName, out: Out = None, as_json: AsJson = False) -> None:
    """Print a report, with what has happened to it since."""
    with connect() as client:
        report = client.reports.get(name)
        save_report(client.reports, report, out or [])
    print_json([report]) if as_json else print_report(report)


@reports.command("cases")
def list_cases(name: ReportName, as_json: AsJson = False) -> None:
    """List a report's critical failures, losses, gains, other failures and ungraded cases."""
    with connect() as client:
        print_rows(
            client.reports.cases(name),
            lambda row: {
                "case_id": row.case_id,
                "kind": row.kind,
                "baseline": row.baseline_statuses,
                "candidate": row.candidate_statuses,
            },
            as_json=as_json,
            empty="There is no failed case to show.",
        )


@reports.command("sign-off")
def sign_off(name: ReportName, as_json: AsJson = False) -> None:
    """Sign off a report. A blind report then shows which configurations were compared."""
    with connect() as client:
        report = client.reports.sign_off(name)
    print_json([report]) if as_json else print_report(report)


@commands.command()
def plan(
    policy: PolicyFile = None,
    discordance: Annotated[
        float, typer.Option(min=0, max=1, help="The share of cases that only one of the two sides passes.")
    ] = 0.1,
    power: Annotated[
        float,
        typer.Option(min=0.5, max=0.999, help="The wanted chance that an equally good candidate passes."),
    ] = 0.8,
    cases: Annotated[
        int | None,
        typer.Option(min=1, max=10**7, help="Also show the smallest drop that this many cases can detect."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say how many independent cases an equally good candidate needs to pass."""
    from casemill.lib.stats import planning
    from casemill_contracts.policy import Policy

    rules = read_policy(policy) if policy else Policy()
    if not (discordance >= 0 and power > 0):
        raise BadInput("--discordance and --power must be numbers.")
    if rules.margin is None:
        raise BadInput(
            "This policy has no margin, so a set of any size can pass it. There is nothing to plan."
        )
    if (needed := planning.cases_needed(rules, discordance, power=power)) is None:
        raise BadInput(
            "No practical number of cases shows so small a margin. Set one such as `margin: 0.05`."
        )
    fewest = planning.fewest_cases(rules)
    figures: dict[str, float | None] = {"cases_needed": needed, "fewest_cases": fewest}
    lines = [
        f"{needed:,} independent cases pass an equally good candidate at least {power:.0%} of the time, "
        f"at a margin of {rules.margin:g}, if the sides differ on {discordance * 100:g}% of them.",
        f"With fewer than {fewest:,} it never passes, even if they agree on every one.",
        "Cases of one session or near-duplicate cluster count as one.",
    ]
    if cases:
        effect = figures["detectable_effect"] = planning.detectable_effect(rules, cases, discordance, power)
        lines.append(f"With {cases:,}, the smallest detectable effect is {effect * 100:.1f} points.")
    print_json([figures]) if as_json else say("\n".join(lines))
