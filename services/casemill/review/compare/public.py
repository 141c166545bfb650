"""What other services may use of compare."""

from casemill.review.compare.different import differences
from casemill.review.compare.summary import summed_up
from casemill.review.compare.sums import Sliced
from casemill.review.compare.timeline import Stretch, Timeline, timeline

__all__ = ["Sliced", "Stretch", "Timeline", "differences", "summed_up", "timeline"]
