"""What other services may use of quality."""

from casemill.review.quality.rates import QualityQuery, quality

__all__ = ["QualityQuery", "quality"]
