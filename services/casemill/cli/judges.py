"""`casemill judge`."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from casemill.cli.common import AsJson, Cell, connect, print_json, print_rows, say, tell
from casemill.cli.yaml_keys import read_keys
from casemill.lib.errors import BadInput, explain
from casemill.lib.formatting import judge_reports

if TYPE_CHECKING:
    from casemill.client import Api

commands = typer.Typer()
judge = typer.Typer(help="Add model judges, calibrate them and put them to work.", no_args_is_help=True)
commands.add_typer(judge, name="judge")

_MAX_POLL_SECONDS = 1.0
_PROGRESS_SECONDS = 5

Name = Annotated[str, typer.Argument(metavar="JUDGE", help="A name, or NAME@VERSION.")]
JobId = Annotated[str, typer.Argument(metavar="JOB_ID")]
Limit = Annotated[int, typer.Option(min=1, help="The most texts to judge.")]
Source = Annotated[
    str | None,
    typer.Option(help="Whose labels: human, simulated, model or rule. By default people's, if any."),
]


@judge.command()
def add(file: Annotated[Path, typer.Argument(help="A judge file.")], as_json: AsJson = False) -> None:
    """Add a judge. A changed model, address, prompt, criterion or parameter makes its next version."""
    from pydantic import ValidationError

    from casemill_contracts.judge import JudgeFile

    keys = read_keys(file, "judge", "base_url: http://127.0.0.1:8080/v1", as_typed=("model", "name"))
    try:
        checked = JudgeFile.model_validate({"name": file.stem} | keys)
    except ValidationError as error:
        raise BadInput(f"{file}: {explain(error.errors())}") from error
    with connect() as api:
        added = api.post("/v1/judges", checked.model_dump(mode="json", exclude_unset=True))
    if as_json:
        print_json([added])
    elif added["calibrated"]:
        say(f"{added['title']} is current, and calibrated.")
    else:
        say(
            f"{added['title']} is current, but {added['doubt']}.\nNext: casemill judge calibrate {added['name']}"
        )


@judge.command("list")
def list_judges(as_json: AsJson = False) -> None:
    """List every version of every judge, and whether it is calibrated."""
    columns: dict[str, Cell] = {
        "judge": lambda row: row["title"] + " (current)" * row["current"],
        "model": "model",
        "added_at": "added_at",
        "calibrated": lambda row: "yes" if row["calibrated"] else f"no: {row['doubt']}",
    }
    with connect() as api:
        empty = "There are no judges. Add one with `casemill judge add FILE`."
        print_rows(api.rows("/v1/judges"), columns, as_json=as_json, empty=empty)


@judge.command()
def calibrate(
    target: Annotated[
        str, typer.Argument(metavar="JUDGE|FILE", help="A judge, or a file of labels and verdicts.")
    ],
    source: Source = None,
    limit: Limit = 2000,
    positive: Annotated[
        str | None, typer.Option(help="For a file: the positive class, if not fail, true, yes or 1.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare a judge with accepted labels, which it never sees. A file needs no engine and is not stored."""
    if target == "-" or set(target) & set("./"):
        _calibrate_file(Path(target), positive, as_json)
    elif positive:
        raise BadInput("--positive is for a file. Against labels, a failure is the positive class.")
    else:
        _work({"kind": "calibrate", "judge": target, "source": source, "most": limit}, as_json)


def _calibrate_file(path: Path, positive: str | None, as_json: bool) -> None:
    from casemill.cli.verdict_file import read_verdicts
    from casemill.lib.stats.judge_figures import figures

    items, classes, unlabelled = read_verdicts(path)
    if positive and positive.lower() not in classes:
        raise BadInput(f"--positive must be one of the file's labels: {' or '.join(classes)}.")
    if positive and positive.lower() != classes[0]:
        classes = classes[1], classes[0]
    if unlabelled:
        tell(f"Left out: {unlabelled:,} rows whose label is empty or a tie.")
    for name, own in items.items():
        found = figures(own, classes).model_dump(mode="json")
        if as_json:
            print_json([{"judge": name} | found])
        else:
            _print_sections(judge_reports.of_figures(found, f"{name} against {len(own):,} labels"))


@judge.command()
def bridge(
    name: Name,
    earlier: Annotated[
        str | None, typer.Option("--from", metavar="JUDGE", help="By default, the version before.")
    ] = None,
    source: Source = None,
    limit: Limit = 500,
    as_json: AsJson = False,
) -> None:
    """Show how scores move between two versions, on the same samples."""
    _work({"kind": "bridge", "judge": name, "earlier": earlier, "source": source, "most": limit}, as_json)


@judge.command()
def compare(
    name: Name,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID")],
    limit: Limit = 2000,
    as_json: AsJson = False,
) -> None:
    """Ask which side of a run answered better, blind and in both orders."""
    _work({"kind": "compare", "judge": name, "run_id": run_id, "most": limit}, as_json)


@judge.command()
def score(
    name: Name,
    share: Annotated[str, typer.Option(help="The share of requests to score.")] = "10%",
    max_per_window: Annotated[int, typer.Option(min=1, help="The most in each sampling window.")] = 2000,
    as_json: AsJson = False,
) -> None:
    """Score a random share of traffic, to narrow `casemill quality`. A server goes on until `judge stop`."""
    _work({"kind": "score", "judge": name, "share": share, "most": max_per_window}, as_json)


@judge.command()
def jobs(as_json: AsJson = False) -> None:
    """List jobs: the open ones, then the newest."""
    columns: dict[str, Cell] = {name: name for name in ("job_id", "kind", "judge", "state")}
    with connect() as api:
        empty = "There are no jobs. Start with `casemill judge calibrate JUDGE`."
        print_rows(
            api.rows("/v1/judge-jobs"),
            columns | {"result": judge_reports.headline},
            as_json=as_json,
            empty=empty,
        )


@judge.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job's report."""
    with connect() as api:
        _print_job(api.get(_path(job_id)), as_json)


@judge.command()
def verdicts(job_id: JobId, as_json: AsJson = False) -> None:
    """List what the judge said of each text, disagreements first. It is audited."""
    columns: dict[str, Cell] = {name: name for name in ("subject_id", "against", "verdict")}
    columns["why"] = lambda row: [grade["note"] for grade in row["grades"] if not grade["passed"]]
    columns["evidence"] = lambda row: [grade["evidence"] for grade in row["grades"] if not grade["passed"]]
    with connect() as api:
        empty = "The job keeps no verdicts: it has not completed, scores traffic, or is over 30 days old."
        print_rows(api.rows(f"{_path(job_id)}/verdicts"), columns, as_json=as_json, empty=empty)


@judge.command()
def stop(job_id: JobId) -> None:
    """Stop a job. What it has paid for stays in the cache."""
    with connect() as api:
        say(f"The job is {api.post(f'{_path(job_id)}/stop')['state']}.")


def _path(job_id: str) -> str:
    if not job_id.startswith("job_"):
        raise BadInput("A job's id begins with job_. `casemill judge jobs` shows them.")
    return f"/v1/judge-jobs/{quote(job_id, safe='')}"


def _work(wanted: dict[str, Any], as_json: bool) -> None:
    with connect() as api:
        job = api.post("/v1/judge-jobs", wanted)
        tell(f"Job {job['job_id']}")
        try:
            job = _followed(api, job)
        except KeyboardInterrupt:
            job = api.post(f"{_path(job['job_id'])}/stop")
        api.settle()
    _print_job(job, as_json)
    if job["problem"] or job["state"] == "stopped":
        raise typer.Exit(4)


def _followed(api: "Api", job: Any) -> Any:
    pause, told = 0.05, time.monotonic()
    while job["state"] == "running":
        time.sleep(pause := min(pause * 1.5, _MAX_POLL_SECONDS))
        job = api.get(_path(job["job_id"]))
        if time.monotonic() - told >= _PROGRESS_SECONDS:
            told = time.monotonic()
            tell(judge_reports.headline(job))
    return job


def _print_job(job: Any, as_json: bool) -> None:
    if as_json:
        print_json([job])
        return
    _print_sections(judge_reports.sections(job))
    say(f"{job['judge']}: {judge_reports.headline(job)}")


def _print_sections(sections: Iterable[judge_reports.Section]) -> None:
    for title, headings, rows, note in sections:
        say(title)
        print_rows((dict(zip(headings, row, strict=True)) for row in rows), headings, as_json=False, empty="")
        say(f"{note}\n" if note else "")
