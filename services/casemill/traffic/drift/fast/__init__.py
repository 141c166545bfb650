"""The fast path: large moves, found within minutes."""
