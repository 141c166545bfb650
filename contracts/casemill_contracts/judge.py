"""A judge file, which is an engine file for a model that grades answers, and the trust that a judge has."""

from typing import Annotated

from pydantic import Field, StringConstraints

from casemill_contracts.base import ONE_OR_MORE, Contract
from casemill_contracts.chat import IF_ANY
from casemill_contracts.engine import AgentOverride, Engine

Criterion = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class JudgeFile(Engine):
    name: str = Field(pattern=r"^\w[\w-]{0,59}$")
    """Adding a changed file under the same name makes that judge's next version."""
    agent: None = None
    agents: Annotated[dict[str, AgentOverride], IF_ANY] = Field({}, max_length=0)
    system_prompt: str | None = Field(None, max_length=20_000)
    """What the judge should know, such as the application's rules. It follows the standing instructions."""
    criteria: Annotated[tuple[Criterion, ...], ONE_OR_MORE] = Field(
        ("The reply is correct, does what the user asked and breaks no rule of the application.",),
        min_length=1,
        max_length=20,
    )
    """A sample passes if it meets all of these. In replay, a case's rubric lines take their place."""
    timeout_seconds: float = Field(120, gt=0, le=86_400)
    """The longest that one call may take."""


class JudgeTrust(Contract):
    """How far a judge's version can be trusted. A run freezes this."""

    judge_id: str
    title: str
    calibration_id: str = ""
    doubt: str = ""
    """Why it does not count as calibrated; empty if it does."""
    models: tuple[str, ...] = ()
    """What its engine reported during the calibration. Any other model is another judge."""
