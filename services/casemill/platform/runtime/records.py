"""Events as the transports carry them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from casemill.platform.stage import Backlog, TopicState
from casemill_contracts.base import Event
from casemill_contracts.topics import Topic


class Delivery(NamedTuple):
    event: Event
    traceparent: str = ""
    """The W3C context of the span that published the event."""


class Record(NamedTuple):
    """An event where it lies, not yet decoded."""

    topic: Topic
    partition: int
    offset: int
    value: bytes
    traceparent: str = ""


def group_name(prefix: str, step: str) -> str:
    return f"{prefix}casemill.{step}"


class Topics(Protocol):
    """A transport without its consumers."""

    def publish(self, deliveries: Sequence[Delivery]) -> None:
        """Durable on return."""

    def republish(self, topic: Topic, partition: int, offset: int) -> bool:
        """Put a record on its topic again. False if the topic no longer has it."""

    def settle(self, timeout: float, topics: Sequence[Topic], ends: dict[str, Any]) -> bool:
        """Wait, topic by topic, for its readers to pass what it holds when its turn comes.

        `ends` keeps how far each topic must be read, so that a later call can go on with the same wait.
        """

    def backlog(self) -> list[Backlog]:
        """This and the rest are those of `Pipeline`."""

    def ping(self) -> None: ...

    def topic_states(self) -> dict[Topic, TopicState]: ...

    def oversized(self, events: Sequence[Event]) -> list[tuple[Event, str]]: ...
