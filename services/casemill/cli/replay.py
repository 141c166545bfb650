"""`casemill replay`, `casemill regrade` and `casemill runs`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from casemill.cli.common import AsJson, Cell, connect, print_json, print_rows, say, tell
from casemill.cli.engines import read_engine
from casemill.cli.gate import EXIT_CODES, Out, PolicyFile, judge_run, print_report, save_report
from casemill.cli.policy import read_policy
from casemill.cli.shadow import shadow
from casemill.lib.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from casemill.client import Api

commands = typer.Typer()
runs = typer.Typer(help="List, inspect, cancel and resume replay runs.", no_args_is_help=True)
commands.add_typer(runs, name="runs")
commands.add_typer(shadow, name="shadow")

_MAX_POLL_SECONDS = 1.0
_PROGRESS_SECONDS = 5

RunId = Annotated[str, typer.Argument(metavar="RUN_ID")]
Gate = Annotated[bool, typer.Option("--gate", help="Exit with the verdict's code, as `casemill gate` does.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="Start no call once so many tokens are spent.")]
MaxCost = Annotated[float | None, typer.Option(help="Start no call once this much is spent.")]
Deadline = Annotated[str | None, typer.Option(help="Stop after this long, such as 30m.", metavar="DURATION")]
Moment = Annotated[str | None, typer.Option(help="An ISO date or time; UTC by default.", metavar="TIME")]


@commands.command()
def replay(
    case_set: Annotated[
        str,
        typer.Argument(
            metavar="SET",
            help="A snapshot or alias (add :SPLIT for one split), `samples`, or a fresh random draw of "
            "`yesterday` or of all kept `traffic`.",
        ),
    ],
    candidate: Annotated[Path, typer.Option(help="An engine file.", metavar="FILE")],
    baseline: Annotated[
        Path | None, typer.Option(help="An engine file. By default, the recorded answers.", metavar="FILE")
    ] = None,
    policy: PolicyFile = None,
    judge: Annotated[str | None, typer.Option(help="The judge of rubric lines.", metavar="NAME")] = None,
    mode: Annotated[
        str | None,
        typer.Option(
            help="step (the default for samples and traffic) or trajectory (for snapshots and agents)."
        ),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only so many cases, at random.")] = None,
    since: Moment = None,
    until: Moment = None,
    seed: Annotated[int, typer.Option(help="Sent to the engines; each repeat adds one.")] = 0,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    deadline: Deadline = None,
    bulk: Annotated[bool, typer.Option("--bulk", help="Let other runs go first at the engines.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be replayed.")] = False,
    gate: Gate = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Replay cases on a candidate and a baseline, and print the verdict.

    Exits 0 if the run completed, whatever the verdict, and 4 if it did not. Ctrl-C cancels it.
    """
    wanted = {
        "set": case_set,
        "candidate": read_engine(candidate),
        "baseline": baseline and read_engine(baseline),
        "policy": read_policy(policy) if policy else {},
        "judge": judge,
        "mode": mode and mode.lower(),
        "limit": limit,
        "since": since,
        "until": until,
        "seed": seed,
        "bulk": bulk,
    } | _allowance(max_tokens, max_cost, deadline)
    with connect() as api:
        plan = api.post("/v1/runs/plan", wanted)
        tell(f"{plan['cases']:,} cases in {plan['mode']} mode.")
        if plan["agreement_cases"]:
            tell(f"{plan['agreement_cases']:,} have default checks, which measure agreement with production.")
        for reason, count in plan["left_out"].items():
            tell(f"Left out: {count:,} {reason}.")
        for warning in plan["warnings"]:
            tell(f"Warning: {warning}")
        if dry_run:
            print_json([plan] if as_json else [])
            return
        _conclude(api, api.post("/v1/runs", wanted), gate, out, as_json)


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
    with connect() as api:
        _conclude(api, api.post(f"{_path(run_id)}/regrade", checks_from=checks_from), gate, out, as_json)


@runs.command("list")
def list_runs(as_json: AsJson = False) -> None:
    """List runs, newest first."""
    columns: dict[str, Cell] = {
        "run_id": "run_id",
        "state": "state",
        "set": "set",
        "candidate": lambda run: run["candidate"]["name"],
        "baseline": lambda run: run["baseline"]["name"],
        "results": lambda run: f"{run['done']}/{run['planned']}",
        "created_at": "created_at",
    }
    with connect() as api:
        empty = "There are no runs. Start one with `casemill replay SET --candidate FILE`."
        print_rows(api.rows("/v1/runs"), columns, as_json=as_json, empty=empty)


@runs.command()
def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Print a run's state and counts; with --json, its manifest too."""
    with connect() as api:
        run = api.get(_path(run_id))
        print_json([run | {"manifest": api.get(f"{_path(run_id)}/manifest")}]) if as_json else _print_run(run)


@runs.command()
def results(run_id: RunId, as_json: AsJson = False) -> None:
    """List a run's results; with --json, their outputs and grades too."""
    columns = {name: name for name in ("case_id", "config", "status", "reason", "latency_ms")} | {"why": _why}
    with connect() as api:
        print_rows(api.rows(f"{_path(run_id)}/results"), columns, as_json=as_json, empty="No results yet.")


@runs.command()
def cancel(run_id: RunId) -> None:
    """Stop a run. Its results stay, and it can be resumed."""
    with connect() as api:
        say(f"The run is {api.post(f'{_path(run_id)}/cancel')['state']}.")
        api.settle()


@runs.command()
def resume(
    run_id: RunId,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    deadline: Deadline = None,
    gate: Gate = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a run, paying only for the calls that it lacks. Limits count what it has spent so far."""
    with connect() as api:
        run = api.post(f"{_path(run_id)}/resume", _allowance(max_tokens, max_cost, deadline))
        _conclude(api, run, gate, out, as_json)


@runs.command()
def review(
    run_id: RunId,
    everything: Annotated[
        bool, typer.Option("--all", help="Every output, not only those with a rubric.")
    ] = False,
) -> None:
    """Put a run's outputs in the labeling queue, for people to grade blind."""
    with connect() as api:
        queued = api.post(f"{_path(run_id)}/review", everything=everything)["queued"]
        api.settle()
    if queued:
        say(f"Queued {queued:,} outputs. When they are labelled: casemill regrade {run_id}")
    else:
        say(
            "The run has no outputs."
            if everything
            else "No rubric line is ungraded. --all queues every output."
        )


def _path(run_id: str) -> str:
    if not run_id.startswith("run_"):
        raise BadInput("A run's id begins with run_. `casemill runs list` shows them.")
    return f"/v1/runs/{quote(run_id, safe='')}"


def _allowance(max_tokens: int | None, max_cost: float | None, deadline: str | None) -> dict[str, Any]:
    return {"max_tokens": max_tokens, "max_cost": max_cost, "deadline": deadline}


def _conclude(api: "Api", run: Any, gate: bool, out: list[Path] | None, as_json: bool) -> None:
    tell(f"Run {run['run_id']}")
    try:
        run = _followed(api, run)
    except KeyboardInterrupt:
        tell("Cancelling; the calls in flight are kept.")
        run = _followed(api, api.post(f"{_path(run['run_id'])}/cancel"))
    report = judge_run(api, run["run_id"])
    save_report(api, report, out or [])
    api.settle()
    if as_json:
        print_json([run | {key: report[key] for key in ("verdict", "report_id", "report_hash", "paired")}])
    else:
        _print_run(run)
        say()
        print_report(report)
    if run["state"] != "completed" and as_json:
        tell(run["reason"])
    raise typer.Exit(EXIT_CODES[report["verdict"]] if gate else 0 if run["state"] == "completed" else 4)


def _followed(api: "Api", run: Any) -> Any:
    pause, told = 0.05, time.monotonic()
    while not run["ended"]:
        time.sleep(pause := min(pause * 1.5, _MAX_POLL_SECONDS))
        run = api.get(_path(run["run_id"]))
        if run["state"] == "interrupted" and api.transient:
            raise Unavailable(f"The run has stalled. To go on: casemill runs resume {run['run_id']}")
        if time.monotonic() - told >= _PROGRESS_SECONDS:
            told, tokens = time.monotonic(), run["baseline"]["tokens"] + run["candidate"]["tokens"]
            tell(f"{run['state']}: {run['done']:,} of {run['planned']:,} results, {tokens:,} tokens")
    return run


def _print_run(run: Any) -> None:
    state = f"Run {run['run_id']} is {run['state']}, with {run['done']:,} of {run['planned']:,} results."
    say(f"{state} {run['reason']}".strip())
    for side in ("baseline", "candidate"):
        counts = [
            ", ".join(f"{n:,} {name}" for name, n in run[side][kind].items())
            for kind in ("statuses", "reasons")
        ]
        say(f"  {side:9}  {run[side]['name']}: {counts[0] or 'no results'}{counts[1] and f' ({counts[1]})'}")
    if run["state"] != "completed" and run["resumable"]:
        say(f"To go on: casemill runs resume {run['run_id']}")
    if any(run[side]["reasons"] for side in ("baseline", "candidate")):
        say(f"For each result's reason: casemill runs results {run['run_id']}")


def _why(result: Any) -> str:
    unmet = (
        grade["note"] or f"not met: {grade['check']}" for grade in result["grades"] if not grade["passed"]
    )
    return "; ".join(unmet) or result.get("detail", "")
