"""The column `topic_id`. It holds the topic as it was found; people's merges are applied when it is read."""

import difflib
import re
from collections.abc import Iterable, Mapping

from casemill.lib.errors import BadInput
from casemill.lib.text.words import fold
from casemill.platform.db.store import KEYS_PER_QUERY, Store
from casemill.platform.db.tombstones import not_erased
from casemill.platform.stage import Context
from casemill.traffic.assembly.hooks import KNOWN_TOPICS
from casemill_contracts.conditions import Condition
from casemill_contracts.dimensions import TOPIC

_ID_OR_ANY = re.compile(r"top_\w+|\*?", re.IGNORECASE)
_PARAMETERS_PER_QUERY = 5


def topic_names(context: Context) -> dict[str, str]:
    """By id. A topic that was merged has the name of the one that took it."""
    return {key: topic.name for key, topic in context.ask(KNOWN_TOPICS)(context).items()}


def merges(context: Context) -> dict[str, str]:
    return {key: to.topic_id for key, to in context.ask(KNOWN_TOPICS)(context).items() if key != to.topic_id}


def topics_called(context: Context, typed: str) -> list[str]:
    """The ids of those that have this id or name. A topic that was merged still answers to its own."""
    known, wanted = context.ask(KNOWN_TOPICS)(context), fold(typed).strip()
    return [key for key, topic in known.items() if wanted in (key, fold(topic.own_name))]


def require_topics(context: Context, conditions: Iterable[Condition]) -> None:
    """A misspelt name would look like a topic without requests. An id may be of one that has since gone."""
    for field, _, _, value in conditions:
        if field == TOPIC and not _ID_OR_ANY.fullmatch(str(value)) and not topics_called(context, str(value)):
            near = difflib.get_close_matches(str(value), set(topic_names(context).values()), n=1)
            hint = f"; you may mean “{near[0]}”" if near else ""
            raise BadInput(f"No topic has that name{hint}. `casemill topics` lists them.")


def topics_meant(context: Context, value: str) -> list[str]:
    """The stored ids that an id or a name stands for."""
    called, into = topics_called(context, value), merges(context)
    meant = {into.get(key, key) for key in called}
    return [*sorted(meant), *(key for key, to in into.items() if to in meant)] or [value]


def topics_of_samples(context: Context, sample_ids: Iterable[str]) -> Mapping[str, str]:
    """Of those whose requests have one."""
    sql = (
        "SELECT sample_id, topic_id FROM requests WHERE sample_id IN {keys:Array(String)} AND topic_id != ''"
    )
    found = context.store.lookup(sql, sample_ids)
    into = merges(context) if found else {}
    return {sample: into.get(topic, topic) for sample, topic in found.items()}


def set_topics(store: Store, moved: Iterable[tuple[int, str, str]]) -> None:
    """Takes each request's start in seconds, its trace key and its topic. The rows never leave the store.

    A row keeps its version, so one that a late span has written meanwhile stays on top.
    """
    ordered, most = sorted(moved), _PARAMETERS_PER_QUERY * KEYS_PER_QUERY
    for start in range(0, len(ordered), most):
        times, keys, topics = zip(*ordered[start : start + most], strict=True)
        parts = {
            f"keys{at}": list(keys[at : at + KEYS_PER_QUERY]) for at in range(0, len(keys), KEYS_PER_QUERY)
        }
        joined = f"arrayConcat({', '.join(f'{{{name}:Array(String)}}' for name in parts)})"
        sql = f"""
            INSERT INTO requests
            SELECT * REPLACE (transform(trace_key, {joined}, {{topics:Array(String)}}, '') AS topic_id)
            FROM requests WHERE toStartOfHour(started_at)
                BETWEEN toStartOfHour(toDateTime64({times[0]:d}, 0, 'UTC')) AND toDateTime64({times[-1]:d}, 0, 'UTC')
                AND trace_key IN (SELECT arrayJoin({joined})) AND {not_erased("trace_key")}
        """
        store.execute(sql, topics=list(topics), **parts)
