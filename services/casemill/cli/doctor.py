"""`casemill doctor` and `casemill models`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, say
from casemill.cli.paging import NO_SERVER
from casemill.lib.errors import CasemillError

if TYPE_CHECKING:
    from casemill_contracts.api.operations import Finding

commands = typer.Typer()


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check connections, topics, retention, models and the sandbox. Exits 1 if a check fails."""
    from casemill_contracts.api.operations import Finding

    try:
        findings = _findings()
    except CasemillError as error:
        detail = "Casemill cannot be reached or started"
        findings = [Finding(check="start", state="fail", detail=detail, remedy=str(error))]
    if as_json:
        print_json(findings)
    for finding in () if as_json else findings:
        say(f"{finding.state:<6}{finding.check:<14}{finding.detail}")
        if finding.remedy:
            say(f"{'':20}→ {finding.remedy}")
    raise typer.Exit(1 if any(finding.state == "fail" for finding in findings) else 0)


def _findings() -> list["Finding"]:
    from casemill.admin.doctor.public import missing_topics
    from casemill.platform.settings.settings import load_settings
    from casemill_contracts.api.operations import Finding

    settings = load_settings()
    if settings.kafka.brokers and not settings.url and (missing := missing_topics(settings.kafka)):
        return [missing]
    with connect(settings) as client:
        findings = list(client.operations.doctor())
        if client.transient and any(each.check == "paging" for each in findings):
            remedy = "Start `casemill serve`."
            findings.append(Finding(check="paging", state="fail", detail=NO_SERVER, remedy=remedy))
    return findings


@commands.command()
def models(
    multilingual: Annotated[
        bool,
        typer.Option(
            "--multilingual", help="Also the model for text that is not English (a 480 MB download)."
        ),
    ] = False,
) -> None:
    """Download the embedding model and your `ner_models` now, for use without a network."""
    from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL
    from casemill.platform.settings.settings import load_settings
    from casemill.privacy.plugins.model_folders import folder_of

    settings = load_settings()
    for get in (ENGLISH.fetch, *[MULTILINGUAL.fetch] * multilingual):
        say(str(get(settings.models_dir)))
    for name in settings.privacy.ner_models:
        say(str(folder_of(name, settings.models_dir)))
