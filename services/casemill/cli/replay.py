"""`casemill replay`, `casemill regrade` and `casemill runs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.candidates import candidates
from casemill.cli.common import AsJson, connect, fields_of, print_json, print_rows, say, tell
from casemill.cli.gate import Out, PolicyFile, exit_code, print_report
from casemill.cli.options import Since, Until, Where
from casemill.cli.shadow import shadow
from casemill.lib.formatting.reasons import reason_words
from casemill.replaying.engine_file import read_engine
from casemill.replaying.policy_file import read_policy

if TYPE_CHECKING:
    from casemill.client import Client
    from casemill_contracts.api.replay import RunSummary

commands = typer.Typer()
runs = typer.Typer(help="List, inspect, cancel and resume replay runs.", no_args_is_help=True)
runs.add_typer(candidates)
commands.add_typer(runs, name="runs")
commands.add_typer(shadow, name="shadow")

RunId = Annotated[str, typer.Argument(metavar="RUN_ID")]
Gate = Annotated[bool, typer.Option("--gate", help="Exit with the verdict's code, as `casemill gate` does.")]
FailFast = Annotated[
    bool, typer.Option("--fail-fast", help="Stop once the verdict can only be FAIL. Implies --gate.")
]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="Stop calling engines after this many tokens.")]
MaxCost = Annotated[float | None, typer.Option(help="Stop calling engines after this much cost.")]
Deadline = Annotated[str | None, typer.Option(help="Stop after this long, such as 30m.", metavar="DURATION")]


@commands.command()
def replay(
    case_set: Annotated[
        str,
        typer.Argument(
            metavar="SET",
            help="A snapshot or alias (add :SPLIT for one split), `samples`, or a new random sample of "
            "`yesterday` or of all stored `traffic`.",
        ),
    ],
    candidate: Annotated[
        Path, typer.Option(help="The engine file of the model or agent to test.", metavar="FILE")
    ],
    baseline: Annotated[
        Path | None,
        typer.Option(
            help="The engine file to compare with. By default, the recorded answers.", metavar="FILE"
        ),
    ] = None,
    policy: PolicyFile = None,
    judge: Annotated[
        str | None, typer.Option(help="The model judge that grades rubric checks.", metavar="NAME")
    ] = None,
    mode: Annotated[
        str | None,
        typer.Option(
            help="`step` asks for each reply after the recorded history (the default for samples and traffic). "
            "`trajectory` lets the model continue from its own replies (for snapshots and agents)."
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="Take only this many cases: all critical ones, then others at random."),
    ] = None,
    since: Since = None,
    until: Until = None,
    where: Where = None,
    seed: Annotated[
        int, typer.Option(help="The random seed that is sent to the engines. Each repeat adds 1.")
    ] = 0,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    deadline: Deadline = None,
    bulk: Annotated[bool, typer.Option("--bulk", help="Give other runs priority at the engines.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be replayed.")] = False,
    gate: Gate = False,
    fail_fast: FailFast = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Replay cases on a candidate and a baseline, and print the verdict.

    Exits 0 if the run completed, whatever the verdict, and 4 if it did not. Ctrl-C cancels it.
    """
    from casemill_contracts.api.replay import NewRun
    from casemill_contracts.policy import Policy

    engines = read_engine(candidate), baseline and read_engine(baseline)
    rules = read_policy(policy) if policy else Policy()
    with connect() as client:
        wanted = NewRun(
            set=case_set,
            candidate=engines[0],
            baseline=engines[1],
            policy=rules,
            judge=judge,
            mode=mode and mode.lower(),
            limit=limit,
            since=since,
            until=until,
            where=where or (),
            seed=seed,
            bulk=bulk,
            max_tokens=max_tokens,
            max_cost=max_cost,
            deadline=deadline,
            fail_fast=fail_fast,
        )
        plan = client.runs.plan(wanted)
        of_set = f" of {plan.set_cases:,}" if plan.set_cases > plan.cases else ""
        tell(f"{plan.cases:,}{of_set} cases in {plan.mode} mode.")
        if plan.agreement_cases:
            tell(f"{plan.agreement_cases:,} have default checks, which measure agreement with production.")
        for reason, count in plan.left_out.items():
            tell(f"Left out: {count:,} {reason}.")
        for warning in plan.warnings:
            tell(f"Warning: {warning}")
        if dry_run:
            print_json([plan] if as_json else [])
            return
        _conclude(client, client.runs.start(wanted), gate or fail_fast, out, as_json)


@commands.command()
def regrade(
    run_id: RunId,
    checks_from: Annotated[
        str | None, typer.Option(help="Take the checks from this snapshot or alias.", metavar="SET")
    ] = None,
    gate: Gate = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Grade a run's outputs again, with today's graders, labels and people's grades. No engine is called."""
    with connect() as client:
        _conclude(client, client.runs.regrade(run_id, checks_from), gate, out, as_json)


@runs.command("list")
def list_runs(as_json: AsJson = False) -> None:
    """List runs, newest first."""
    with connect(only="runs") as client:
        empty = "There are no runs. Start one with `casemill replay SET --candidate FILE`."
        print_rows(
            client.runs.list(),
            lambda row: {
                "run_id": row.run_id,
                "state": f"waits until {row.waiting_until:%H:%M:%S} UTC" if row.waiting_until else row.state,
                "set": row.set,
                "snapshot": row.snapshot_id[:13],
                "candidate": row.candidate.name,
                "baseline": row.baseline.name,
                "results": f"{row.done}/{row.planned}",
                "created_at": row.created_at,
            },
            as_json=as_json,
            empty=empty,
        )


@runs.command()
def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Print a run's state and counts; with --json, its manifest too."""
    with connect() as client:
        run = client.runs.get(run_id)
        if as_json:
            print_json([fields_of(run) | {"manifest": fields_of(client.runs.manifest(run_id))}])
        else:
            _print_run(run)


@runs.command()
def results(run_id: RunId, as_json: AsJson = False) -> None:
    """List a run's results; with --json, their outputs and grades too."""
    from casemill.replaying.replay import why

    with connect() as client:
        print_rows(
            client.runs.results(run_id),
            lambda row: {
                "case_id": row.case_id,
                "config": row.config,
                "status": row.status,
                "reason": reason_words(row.reason),
                "latency_ms": row.latency_ms,
                "why": why(row),
            },
            as_json=as_json,
            empty="No results yet.",
        )


@runs.command()
def cancel(run_id: RunId) -> None:
    """Stop a run. Its results stay, and it can be resumed."""
    with connect() as client:
        say(f"The run is {client.runs.cancel(run_id).state}.")
        client.settle()


@runs.command()
def resume(
    run_id: RunId,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    deadline: Deadline = None,
    gate: Gate = False,
    fail_fast: FailFast = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Continue a run, making only the calls that are missing. Limits include what it has already spent."""
    from casemill_contracts.api.replay import Allowance

    with connect() as client:
        run = client.runs.resume(
            run_id,
            Allowance(max_tokens=max_tokens, max_cost=max_cost, deadline=deadline, fail_fast=fail_fast),
        )
        _conclude(client, run, gate or fail_fast, out, as_json)


@runs.command()
def review(
    run_id: RunId,
    everything: Annotated[
        bool, typer.Option("--all", help="Every output, not only those with a rubric.")
    ] = False,
) -> None:
    """Put a run's outputs in the labeling queue, for people to grade blind."""
    with connect() as client:
        queued = client.runs.review(run_id, everything=everything).queued
        client.settle()
    if queued:
        say(f"Queued {queued:,} outputs. When they are labelled: casemill regrade {run_id}")
    else:
        say(
            "The run has no outputs."
            if everything
            else "No rubric line is ungraded. --all queues every output."
        )


def _conclude(client: "Client", run: "RunSummary", gate: bool, out: list[Path] | None, as_json: bool) -> None:
    from casemill.replaying.replay import Replay

    tell(f"Run {run.run_id}")
    replay = Replay(client.runs, client.reports, run.run_id, transient=client.transient, tell=tell)
    try:
        run = replay.wait()
    except KeyboardInterrupt:
        tell("Cancelling; what has been answered is kept.")
        client.runs.cancel(run.run_id)
        run = replay.wait()
    verdict = replay.verdict()
    verdict.save(*out or ())
    report = verdict.report
    client.settle()
    if as_json:
        paired = fields_of(report.paired) if report.paired else None
        judged = {"verdict": report.verdict, "report_id": report.report_id, "report_hash": report.report_hash}
        print_json([fields_of(run) | judged | {"paired": paired, "sound": report.standing.sound}])
    else:
        _print_run(run)
        say()
        print_report(report)
    if run.state != "completed" and as_json:
        tell(run.reason)
    raise typer.Exit(exit_code(report) if gate else 0 if run.state == "completed" else 4)


def _print_run(run: "RunSummary") -> None:
    state = f"Run {run.run_id} is {run.state}, with {run.done:,} of {run.planned:,} results."
    say(f"{state} {run.reason}".strip())
    for title, side in (("baseline", run.baseline), ("candidate", run.candidate)):
        statuses, reasons = (
            ", ".join(f"{n:,} {name}" for name, n in counts.items())
            for counts in (side.statuses, side.reasons)
        )
        say(f"  {title:9}  {side.name}: {statuses or 'no results'}{reasons and f' ({reasons})'}")
    if run.resumable and (run.state != "completed" or run.unsettled):
        say(f"To go on: casemill runs resume {run.run_id}")
    if run.baseline.reasons or run.candidate.reasons:
        say(f"For each result's reason: casemill runs results {run.run_id}")
