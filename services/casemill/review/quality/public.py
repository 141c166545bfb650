"""What other services may use of quality."""

from casemill.review.quality.rates import quality

__all__ = ["quality"]
