"""The lead's work: hidden tasks, queues by filter, and the figures of each labeler and queue."""
