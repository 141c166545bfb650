"""What an alert reads from the requests, whichever path raised it."""
