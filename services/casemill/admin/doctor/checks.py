"""Checks of an installation, each with the way to fix it."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from casemill.admin.doctor.kafka_topics import kafka_findings
from casemill.lib.errors import CasemillError
from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL
from casemill.platform.stage import Context
from casemill.platform.tables import dead_letters
from casemill.platform.tables.writers import WriterClaim
from casemill.platform.web.refused_tokens import refused_senders
from casemill.release.replay.public import sandbox_problem
from casemill.review.curation.public import has_foreign_cases
from casemill.traffic.drift.public import paging_findings, sources
from casemill.traffic.topics.public import topic_findings
from casemill_contracts.api.operations import Finding

_STALE = timedelta(minutes=10)
_LOW_DISK = 0.05


def _clickhouse(context: Context) -> Iterator[Finding]:
    version = context.store.scalar("SELECT version()")
    yield Finding(
        check="clickhouse", detail=f"{version} is reachable, and the redaction key matches the stored data"
    )
    free = context.store.scalar("SELECT min(free_space / total_space) FROM system.disks")
    if free < _LOW_DISK:
        yield Finding(
            check="disk", state="warn", detail=f"{free:.1%} is free", remedy="Give ClickHouse more space."
        )


def _leaders(context: Context) -> Iterator[Finding]:
    """An embedded store has none, since its folder admits one process."""
    if not context.settings.clickhouse.url:
        return
    claims = context.store.where(
        WriterClaim, "until > now64(6) ORDER BY service, until DESC LIMIT 1 BY service"
    )
    for claim in claims:
        if claim.service == "console":
            at = f", at {claim.url}" if claim.url else ""
            yield Finding(check="writer", detail=f"the console that writes is {claim.name}{at}")
        else:
            yield Finding(check="leader", detail=f"{claim.service} is led by {claim.name}")
    if all(claim.service != "console" for claim in claims):
        remedy = "Start `casemill service console`."
        yield Finding(check="writer", state="warn", detail="no console is taking writes", remedy=remedy)


def _flow(context: Context) -> Iterator[Finding]:
    late = [
        each for each in context.pipeline.backlog() if each.oldest and context.now() - each.oldest > _STALE
    ]
    for each in late:
        yield Finding(
            check="backlog",
            state="fail",
            detail=f"{each.step} has {each.records:,} unread records on {each.topic}, since {each.oldest:%F %R} UTC",
            remedy=f"Start or scale `casemill service {each.step.partition('.')[0]}`, and read its /readyz.",
        )
    if not late:
        yield Finding(check="backlog", detail="no step is behind")
    if letters := dead_letters.count_waiting(context.store):
        remedy = "See `casemill dead-letters list`."
        yield Finding(check="dead letters", state="warn", detail=f"{letters:,} waiting", remedy=remedy)


def _senders(context: Context) -> Iterator[Finding]:
    remedies = {
        "silent": "If it should be sending, check its exporter and its token.",
        "behind": "If the delay does not shrink, check its exporter's queue and its clock.",
        "wrong_clock": "Correct its clock and time zone.",
    }
    for source in sources(context):
        if source.state in remedies:
            yield Finding(check="senders", state="warn", detail=source.note, remedy=remedies[source.state])


def _tokens(context: Context) -> Iterator[Finding]:
    for each in refused_senders(context):
        sender, times = (
            each.token_name and f" from {each.token_name}",
            "once" if each.times == 1 else f"{each.times:,} times",
        )
        detail = f"traffic{sender} was refused {times} in the last day, last at {each.last_seen:%R} UTC"
        yield Finding(check="tokens", state="warn", detail=f"{detail}. {each.problem}", remedy=each.remedy)


def _models(context: Context) -> Iterator[Finding]:
    folder = context.settings.models_dir
    present: dict[str, bool] = {}
    if context.settings.curation.embeddings:
        present[ENGLISH.name] = ENGLISH.is_fetched(folder)
        if MULTILINGUAL.folder(folder).exists() or has_foreign_cases(context.store):
            present[MULTILINGUAL.name] = MULTILINGUAL.is_fetched(folder)
    for name, found in present.items():
        if found:
            yield Finding(check="model", detail=f"{name} is in {folder}")
        else:
            command = MULTILINGUAL.command if name == MULTILINGUAL.name else "casemill models"
            remedy = f"Run `{command}`, or it is fetched at its first use."
            yield Finding(check="model", state="warn", detail=f"{name} is not in {folder}", remedy=remedy)


def _privacy(context: Context) -> Iterator[Finding]:
    """They were tried at the start, which fails if one is bad."""
    plugins = context.settings.privacy.rules.plugins
    if added := [*plugins.countries, *map(str, plugins.recognizer_files), *plugins.ner_models]:
        yield Finding(check="privacy", detail=f"the deep pass also runs {', '.join(added)}")


def _sandbox(context: Context) -> Iterator[Finding]:
    if problem := sandbox_problem(context.settings):
        remedy = (
            "Install bubblewrap, and allow user namespaces where replay runs. "
            "Only agent commands and python checks need it."
        )
        yield Finding(check="sandbox", state="warn", detail=problem.strip(), remedy=remedy)
    else:
        yield Finding(check="sandbox", detail="bubblewrap can run agent commands")


_CHECKS: dict[str, Callable[[Context], Iterator[Finding]]] = {
    "clickhouse": _clickhouse,
    "topics": kafka_findings,
    "writer": _leaders,
    "backlog": _flow,
    "senders": _senders,
    "paging": paging_findings,
    "user topics": topic_findings,
    "tokens": _tokens,
    "model": _models,
    "privacy": _privacy,
    "sandbox": _sandbox,
}


def findings(context: Context) -> Iterator[Finding]:
    for name, check in _CHECKS.items():
        try:
            yield from check(context)
        except CasemillError as error:
            yield Finding(check=name, state="fail", detail="cannot be checked", remedy=str(error))
