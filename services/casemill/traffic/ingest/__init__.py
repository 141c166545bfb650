"""The ways in: every record is reduced to fragments and feedback, and handed to redaction."""
