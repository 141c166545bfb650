"""What users ask about: finding topics, and giving each request its own."""
