"""Words that redaction missed: withheld when they are flagged, and removed everywhere when a curator confirms."""
