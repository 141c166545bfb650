"""What assembly must know of topics, draws and labels. Their services answer."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.platform.stage import Context
from casemill_contracts.chat import Conversation


class KnownTopic(NamedTuple):
    topic_id: str
    name: str
    own_name: str
    """What it was called before any merge."""


KNOWN_TOPICS = Hook[Callable[[Context], Mapping[str, KnownTopic]]]()
"""For each topic's id, the topic that has its requests: itself, unless it was merged."""

TOPIC_GIVER = Hook[Callable[[Context], Callable[[Conversation], str]]]()
"""The function that gives a conversation its topic's id, or none."""

DRAWN_AS = Hook[Callable[[Store, Iterable[str]], dict[str, str]]]()
"""For those of the trace keys that have been drawn, the sample id of the first draw."""

LABELS = Hook[str]()
"""SQL for the label that stands for each labelled sample: its `sample_id`, `passed` and failure `codes`."""
