"""Libraries that several parts use. None of them knows the store or the web."""
