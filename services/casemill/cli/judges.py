"""`casemill judge`."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casemill.cli.common import AsJson, connect, fields_of, print_json, print_rows, print_table, say, tell
from casemill.lib.errors import BadInput, explain
from casemill.lib.files.yaml_keys import read_keys

if TYPE_CHECKING:
    from casemill.client import Client
    from casemill.lib.formatting.judge_reports import Section
    from casemill_contracts.api.judges import JudgeJob

commands = typer.Typer()
judge = typer.Typer(
    help="Add model judges, calibrate them against labels, and use them.", no_args_is_help=True
)
commands.add_typer(judge, name="judge")

_MAX_POLL_SECONDS = 1.0
_PROGRESS_SECONDS = 5

Name = Annotated[str, typer.Argument(metavar="JUDGE", help="A name, or NAME@VERSION.")]
JobId = Annotated[str, typer.Argument(metavar="JOB_ID")]
Limit = Annotated[int, typer.Option(min=1, help="The most texts to judge.")]
Source = Annotated[
    str | None,
    typer.Option(help="Which labels to use: human, simulated, model or rule. By default human, if any."),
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
    with connect() as client:
        added = client.judges.add(checked)
    if as_json:
        print_json([added])
    elif added.calibrated:
        say(f"{added.title} is current, and calibrated.")
    else:
        say(f"{added.title} is current, but {added.doubt}.\nNext: casemill judge calibrate {added.name}")


@judge.command("list")
def list_judges(as_json: AsJson = False) -> None:
    """List every version of every judge, and whether it is calibrated."""
    with connect(only="judges") as client:
        empty = "There are no judges. Add one with `casemill judge add FILE`."
        print_rows(
            client.judges.list(),
            lambda row: {
                "judge": row.title + " (current)" * row.current,
                "model": row.model,
                "added_at": row.added_at,
                "calibrated": "yes" if row.calibrated else f"no: {row.doubt}",
            },
            as_json=as_json,
            empty=empty,
        )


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
        _work(as_json, kind="calibrate", judge=target, source=source, most=limit)


def _calibrate_file(path: Path, positive: str | None, as_json: bool) -> None:
    from casemill.cli.verdict_file import read_verdicts
    from casemill.lib.formatting.judge_reports import of_figures
    from casemill.lib.stats.judge_figures import figures

    items, classes, unlabelled = read_verdicts(path)
    if positive and positive.lower() not in classes:
        raise BadInput(f"--positive must be one of the file's labels: {' or '.join(classes)}.")
    if positive and positive.lower() != classes[0]:
        classes = classes[1], classes[0]
    if unlabelled:
        tell(f"Left out: {unlabelled:,} rows whose label is empty or a tie.")
    for name, own in items.items():
        found = figures(own, classes)
        if as_json:
            print_json([{"judge": name} | fields_of(found)])
        else:
            _print_sections(of_figures(found, f"{name} against {len(own):,} labels"))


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
    """Show how verdicts change between two versions of a judge, on the same samples."""
    _work(as_json, kind="bridge", judge=name, earlier=earlier, source=source, most=limit)


@judge.command()
def compare(
    name: Name,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID")],
    limit: Limit = 2000,
    as_json: AsJson = False,
) -> None:
    """Ask a judge whether a run's candidate or baseline answered better, blind and in both orders."""
    _work(as_json, kind="compare", judge=name, run_id=run_id, most=limit)


@judge.command()
def score(
    name: Name,
    share: Annotated[str, typer.Option(help="The share of requests to score.")] = "10%",
    max_per_window: Annotated[int, typer.Option(min=1, help="The most in each sampling window.")] = 2000,
    as_json: AsJson = False,
) -> None:
    """Score a random share of traffic, to narrow the interval of `casemill quality`.

    With a running server, it continues until `casemill judge stop`.
    """
    _work(as_json, kind="score", judge=name, share=share, most=max_per_window)


@judge.command()
def jobs(as_json: AsJson = False) -> None:
    """List the judges' jobs: the running ones, then the newest."""
    from casemill.lib.formatting.judge_reports import headline

    with connect(only="judge-jobs") as client:
        empty = "There are no jobs. Start with `casemill judge calibrate JUDGE`."
        print_rows(
            client.judges.jobs(),
            lambda row: {
                "job_id": row.job_id,
                "kind": row.kind,
                "judge": row.judge,
                "state": row.state,
                "result": headline(row),
            },
            as_json=as_json,
            empty=empty,
        )


@judge.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job's report."""
    with connect() as client:
        _print_job(client.judges.job(_checked(job_id)), as_json)


@judge.command()
def verdicts(job_id: JobId, as_json: AsJson = False) -> None:
    """List what the judge said of each text, disagreements first. It is audited."""
    with connect() as client:
        empty = "The job keeps no verdicts: it has not completed, scores traffic, or is over 30 days old."
        print_rows(
            client.judges.verdicts(_checked(job_id)),
            lambda row: {
                "subject_id": row.subject_id,
                "against": row.against,
                "verdict": row.verdict,
                "why": [grade.note for grade in row.grades if not grade.passed],
                "evidence": [grade.evidence for grade in row.grades if not grade.passed],
            },
            as_json=as_json,
            empty=empty,
        )


@judge.command()
def stop(job_id: JobId) -> None:
    """Stop a job. Its verdicts so far are kept, and are not paid for again."""
    with connect() as client:
        say(f"The job is {client.judges.stop_job(_checked(job_id)).state}.")


def _checked(job_id: str) -> str:
    if not job_id.startswith("job_"):
        raise BadInput("A job's id begins with job_. `casemill judge jobs` shows them.")
    return job_id


def _work(as_json: bool, **wanted: Any) -> None:
    from casemill_contracts.api.judges import NewJob

    with connect() as client:
        job = client.judges.start_job(NewJob(**wanted))
        tell(f"Job {job.job_id}")
        try:
            job = _followed(client, job)
        except KeyboardInterrupt:
            job = client.judges.stop_job(job.job_id)
        client.settle()
    _print_job(job, as_json)
    if job.problem or job.state == "stopped":
        tell(
            "To go on, run the same command again. The verdicts so far are kept, and are not paid for twice."
        )
        raise typer.Exit(4)


def _followed(client: "Client", job: "JudgeJob") -> "JudgeJob":
    from casemill.lib.formatting.judge_reports import headline

    pause, told = 0.05, time.monotonic()
    while job.state == "running":
        time.sleep(pause := min(pause * 1.5, _MAX_POLL_SECONDS))
        job = client.judges.job(job.job_id)
        if time.monotonic() - told >= _PROGRESS_SECONDS:
            told = time.monotonic()
            tell(headline(job))
    return job


def _print_job(job: "JudgeJob", as_json: bool) -> None:
    from casemill.lib.formatting.judge_reports import headline, sections

    if as_json:
        print_json([job])
        return
    _print_sections(sections(job))
    say(f"{job.judge}: {headline(job)}")


def _print_sections(shown: Iterable["Section"]) -> None:
    for title, headings, rows, note in shown:
        say(title)
        print_table(dict(zip(headings, row, strict=True)) for row in rows)
        say(f"{note}\n" if note else "")
