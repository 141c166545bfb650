"""`casemill topics`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_rows, say, tell
from casemill.cli.options import App, Since, Until, Where
from casemill.lib.formatting.counts import counted
from casemill_contracts.dimensions import TOPIC_ID

if TYPE_CHECKING:
    from casemill.client import Client
    from casemill_contracts.api.summary import SliceMeasure
    from casemill_contracts.api.topics import ListedTopic

commands = typer.Typer()
topics = typer.Typer()
commands.add_typer(topics, name="topics")

Key = Annotated[str, typer.Argument(metavar="TOPIC", help="A topic's id or name.")]


def with_names(client: "Client", texts: Iterable[str | None]) -> dict[str | None, str]:
    """For each text that holds a topic's id, that text with the topic's name behind it."""
    found = {text: id_[0] for text in texts if text and (id_ := TOPIC_ID.search(text))}
    names = {each.topic_id: each.name for each in client.topics.names()} if found else {}
    return {text: f"{text} ({names[key]})" for text, key in found.items() if key in names}


@topics.callback(invoke_without_command=True)
def list_topics(
    context: typer.Context,
    sort: Annotated[str, typer.Option(help="volume, trend, cost, bad_feedback or pass_rate.")] = "volume",
    where: Where = None,
    since: Since = None,
    until: Until = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List what users ask about, and rename or merge the topics."""
    from casemill_contracts.api.topics import TopicQuery

    if context.invoked_subcommand:
        return
    with connect() as client:
        found = client.topics.list(
            TopicQuery(sort=sort, where=where or (), since=since, until=until, app=app)
        )
    print_rows(found.topics, _line, as_json=as_json, empty="No request of this selection has a topic.")
    if found.topics and found.without_topic and not as_json:
        say(f"Without a topic: {counted(found.without_topic, 'request')} of {found.requests:,}.")
    if found.note:
        tell(found.note)


def _line(topic: "ListedTopic") -> dict[str, object]:
    from casemill.lib.formatting.money import dollars
    from casemill.lib.formatting.shares import percent

    def rate(measure: "SliceMeasure") -> str | None:
        if measure.value is None:
            return None
        return f"{percent(measure.value)} ({percent(measure.low)} to {percent(measure.high)}) of {measure.count:,}"

    trend = topic.trend and (f"{topic.trend.value * 100:+.1f} pt" if topic.moved else "steady")
    return {
        "topic_id": topic.topic_id,
        "name": topic.name + " (new)" * topic.is_new,
        "requests": topic.requests,
        "share": percent(topic.share),
        "trend": trend,
        "cost": None if topic.cost_usd is None else dollars(topic.cost_usd),
        "bad feedback": rate(topic.bad_feedback_rate),
        "pass rate": rate(topic.pass_rate),
    }


@topics.command()
def update() -> None:
    """Look for new topics now. That needs at least 50 new sessions since the last search."""
    with connect() as client:
        while not client.topics.update().done:
            tell("Still working: topics…")
        found = client.topics.list()
    if found.updated_at:
        say(
            f"{counted(len(found.topics), 'topic')}, last looked for at {found.updated_at:%Y-%m-%d %H:%M} UTC."
        )
    if found.note:
        tell(found.note)


@topics.command()
def rename(
    key: Key,
    name: Annotated[str, typer.Argument(help='The new name, or "" for its original one.')],
    as_json: AsJson = False,
) -> None:
    """Rename a topic. Later updates keep the name."""
    from casemill_contracts.api.topics import Renaming

    with connect() as client:
        topic = client.topics.rename(key, Renaming(name=name))
    print_json([topic]) if as_json else say(f"{topic.topic_id} is called {topic.name}.")


@topics.command()
def merge(
    key: Key,
    into: Annotated[str, typer.Argument(help="The topic that takes its requests.")],
    as_json: AsJson = False,
) -> None:
    """Count a topic's requests, past and future, under another."""
    from casemill_contracts.api.topics import Merging

    with connect() as client:
        topic = client.topics.merge(key, Merging(into=into))
    print_json([topic]) if as_json else say(f"Its requests count under {topic.topic_id}, {topic.name}.")


@topics.command()
def separate(key: Key, as_json: AsJson = False) -> None:
    """Undo a merge, so that the topic has its own requests again."""
    from casemill_contracts.api.topics import Merging

    with connect() as client:
        topic = client.topics.merge(key, Merging())
    print_json([topic]) if as_json else say(f"{topic.topic_id}, {topic.name}, is a topic of its own.")
