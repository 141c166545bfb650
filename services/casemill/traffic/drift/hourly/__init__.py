"""The hourly path: subtle moves, found by comparing each closed window with a reference."""
