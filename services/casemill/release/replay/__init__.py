"""Replays cases against engines and agents, without letting them act on the world."""
