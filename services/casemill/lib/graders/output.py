"""What is graded, and what grading says."""

from typing import Literal, NamedTuple

from casemill_contracts.checks import Ending
from casemill_contracts.outputs import Grade


class Grading(NamedTuple):
    status: Literal["passed", "failed", "invalid", "evaluator_failed"]
    reason: str
    """A short code, such as the grader that failed."""
    ending: Ending
    grades: tuple[Grade, ...]
