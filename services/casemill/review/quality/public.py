"""What other services may use of quality."""

from casemill.review.quality.estimate import SliceEstimate
from casemill.review.quality.groups import quality_of_groups
from casemill.review.quality.rates import quality

__all__ = ["SliceEstimate", "quality", "quality_of_groups"]
