"""Mutes, which keep alerts from being delivered for a time."""
