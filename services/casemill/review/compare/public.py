"""What other services may use of compare."""

from casemill.review.compare.by_topic import topic_list
from casemill.review.compare.different import differences
from casemill.review.compare.summary import in_slices, summed_up
from casemill.review.compare.timeline import TimeBucket, Timeline, timeline

__all__ = ["TimeBucket", "Timeline", "differences", "in_slices", "summed_up", "timeline", "topic_list"]
