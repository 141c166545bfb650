"""An estimate with its interval."""

import math
from dataclasses import dataclass
from typing import Generic

from typing_extensions import TypeVar

V = TypeVar("V", bound=float | None, default=float, covariant=True)


@dataclass(frozen=True)
class Estimate(Generic[V]):
    """In an `Estimate[float | None]`, too little may be known for more than the bounds."""

    value: V
    low: float
    high: float

    def minus(self: "Estimate", other: "Estimate") -> "Estimate":
        """The difference from an independent estimate, its interval combined from both (MOVER)."""
        difference = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        return Estimate(difference, difference - below, difference + above)
