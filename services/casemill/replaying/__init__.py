"""A replay from the caller's side, for the command, the client and the pytest plugin."""
