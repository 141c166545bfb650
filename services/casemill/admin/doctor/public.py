"""What other services may use of doctor."""

from casemill.admin.doctor.kafka_topics import missing_topics

__all__ = ["missing_topics"]
