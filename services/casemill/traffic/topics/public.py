"""What other services may use of topics."""

from casemill.traffic.topics.assigning import topic_giver
from casemill.traffic.topics.directory import Directory
from casemill.traffic.topics.questions import USER_TURNS
from casemill.traffic.topics.routes import merge_topic, rename_topic, update_topics
from casemill.traffic.topics.shared_words import MIN_PEOPLE
from casemill.traffic.topics.status import status, topic_findings

__all__ = [
    "MIN_PEOPLE",
    "USER_TURNS",
    "Directory",
    "merge_topic",
    "rename_topic",
    "status",
    "topic_findings",
    "topic_giver",
    "update_topics",
]
