"""Does many callers' work in one go, on one thread.

Threads that each did their own would pay a commit apiece, and spend more on taking turns than on the work.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_IDLE_SECONDS = 1.0


class Batcher(Generic[T, R]):
    def __init__(
        self, work: Callable[[Sequence[T]], Sequence[R | Exception]], size: Callable[[T], int], most: int
    ) -> None:
        """`work` gives each item's result. It gets those that wait, in order, until their sizes reach `most`.

        If it raises, all that wait get that error: in an outage they would each wait for a timeout of their own.
        """
        self._work, self._size, self._most = work, size, most
        self._waiting = deque[tuple[T, Future[R]]]()
        self._changed = threading.Condition()
        self._running = False

    def submit(self, item: T) -> Future[R]:
        with self._changed:
            self._waiting.append((item, result := Future[R]()))
            if not self._running:
                threading.Thread(target=self._run, name="batcher", daemon=True).start()
                self._running = True
            self._changed.notify()
        return result

    def _run(self) -> None:
        while self._turn():
            pass

    def _turn(self) -> bool:
        """A method of its own, so that no item outlives its turn."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, _IDLE_SECONDS):
                self._running = False
                return False
        group = self._take(self._most)
        try:
            results = self._work([item for item, _ in group])
        except Exception as error:
            group += self._take(math.inf)
            results = [error] * len(group)
        for (_, future), result in zip(group, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        return True

    def _take(self, most: float) -> list[tuple[T, Future[R]]]:
        group, size = [], 0
        while self._waiting and size < most:
            item, future = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                group.append((item, future))
                size += self._size(item)
        return group
