"""Topics: what users ask about."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.summary import SliceMeasure
from casemill_contracts.estimate import Estimate

MAX_NAME_CHARS = 80
TopicSort = Literal["volume", "trend", "cost", "bad_feedback", "pass_rate"]


class TopicFacts(Reply):
    topic_id: str
    name: str
    named_by: Literal["words", "model", "person"]
    words: tuple[str, ...]
    """Those that set it apart, among the words that ten people or more wrote."""
    found_at: datetime
    is_new: bool
    """It was found in the last 7 days, and earlier traffic had little of it."""
    merged: tuple[str, ...]
    """The ids of the topics that were merged into it."""
    version: int
    """How many decisions people have made on it."""


class TopicName(Reply):
    topic_id: str
    name: str
    """A topic that was merged has the name of the one that took it."""


class TopicQuery(Selection):
    sort: TopicSort = "volume"


class ListedTopic(TopicFacts):
    requests: int
    share: float
    """Of the selection's requests, those without a topic included."""
    trend: Estimate | None
    """Its share of the later half of the selection's requests, less that of the earlier half, by session."""
    moved: bool
    """The trend is beyond chance, allowing for the number of topics."""
    cost_usd: float | None
    priced_requests: int
    bad_feedback: int
    bad_feedback_rate: SliceMeasure
    """Of the requests with good or bad feedback."""
    pass_rate: SliceMeasure
    pass_rate_note: str


class TopicList(Reply):
    topics: list[ListedTopic]
    requests: int
    without_topic: int
    halfway: datetime | None
    """The time that divides the two halves of `trend`."""
    updated_at: datetime | None
    note: str
    """Why topics are missing, if they are."""


class TopicDecision(Arguments):
    version: int | None = None
    """That of the topic as you saw it. The change is refused if someone has made another since."""


class Renaming(TopicDecision):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_CHARS)] = ""
    """Empty gives the topic its own name back."""


class Merging(TopicDecision):
    into: str = Field("", max_length=MAX_NAME_CHARS)
    """The id or name of the topic that takes its requests. Empty makes it a topic of its own again."""


class TopicsUpdating(Reply):
    done: bool
