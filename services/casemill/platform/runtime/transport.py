"""What the application needs from Kafka, or from its embedded stand-in."""

from collections.abc import Sequence
from typing import Protocol

from casemill.platform.runtime.records import Topics
from casemill.platform.runtime.worker import Worker


class Transport(Topics, Protocol):
    def start(self, workers: Sequence[Worker], *, timed_ticks: bool) -> None:
        """Feed the workers. A position is committed only after the worker has taken its record."""

    def stop(self) -> None:
        """Finish the batches in hand, and take no more. Publishing still works."""

    def close(self) -> None:
        """Let go of the connections."""
