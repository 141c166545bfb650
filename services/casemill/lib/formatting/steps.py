"""A request's steps, as people read them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command imports this before it needs any model
    from casemill_contracts.api.assembly import StepFacts


def nested(steps: Sequence["StepFacts"]) -> Iterator[tuple[int, int]]:
    """Each step's depth and position, with each under its parent."""
    known = {step.step_id for step in steps}
    children = defaultdict(list)
    for position, step in enumerate(steps):
        children[step.parent_id if step.parent_id and step.parent_id in known else None].append(position)
    while children:  # more than once only if parents form a circle
        tops = children.pop(None if None in children else next(iter(children)))
        waiting = [(0, position) for position in reversed(tops)]
        while waiting:
            depth, position = waiting.pop()
            waiting += ((depth + 1, each) for each in reversed(children.pop(steps[position].step_id, [])))
            yield depth, position


def took(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "–"
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    seconds = milliseconds / 1000
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"
