from datetime import timedelta
from typing import Annotated

from pydantic import Field

from casemill.platform.settings.section import Section
from casemill_contracts.duration import Duration, between
from casemill_contracts.engine import AllowedEngine


class ReplaySettings(Section):
    engines: tuple[AllowedEngine, ...] = ()
    """The engines and agents that the console offers and the release role may use. An admin may name any other."""
    deadline: Duration = timedelta(hours=12)
    """How long a run may take, unless it is given a deadline of its own."""
    max_cases: int = Field(10_000, ge=1)
    """The most cases in one run."""
    traffic_cases: int = Field(500, ge=1)
    """How many requests a replay of traffic samples, unless it is given a limit."""
    bubblewrap: str = "bwrap"
    """The program that sandboxes agents and python checks."""
    check_timeout: Annotated[Duration, between("0.001s")] = timedelta(seconds=10)
    """How long the function of a python check may take for one output."""
