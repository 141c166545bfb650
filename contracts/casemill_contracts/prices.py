"""A model's prices, as the settings give them."""

from typing import Annotated

from pydantic import ConfigDict, Field

from casemill_contracts.base import Contract

PerMillion = Annotated[float, Field(ge=0, le=10**6)]


class Price(Contract):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid")

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion | None = None
    """Without it, as without the next, such tokens cost what other input does."""
    cache_write: PerMillion | None = None

    def of(self, given: int, produced: int, cached: int = 0, written: int = 0) -> float:
        """The cost of a call. `given` includes the cached and the written tokens."""
        read, write = (self.input if each is None else each for each in (self.cached_input, self.cache_write))
        fresh = given - cached - written
        return (fresh * self.input + cached * read + written * write + produced * self.output) / 1e6
