"""What other services may use of quality."""

from casemill.review.quality.estimate import OVERALL, SliceEstimate, estimate
from casemill.review.quality.evidence import in_period
from casemill.review.quality.groups import quality_of_groups
from casemill.review.quality.ranking import ranked_failures
from casemill.review.quality.rates import quality

__all__ = [
    "OVERALL",
    "SliceEstimate",
    "estimate",
    "in_period",
    "quality",
    "quality_of_groups",
    "ranked_failures",
]
