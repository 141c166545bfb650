"""What the value of each type of feedback means."""

THRESHOLD = 0.5
"""Feedback runs from 0 to 1. From this value on, a score is good, and an event has happened."""

SCORES = ("rating", "task_success")
FRICTION = ("retry", "edit", "handoff", "complaint")
