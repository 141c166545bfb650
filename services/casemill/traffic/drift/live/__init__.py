"""Time in live traffic: wrong clocks, lag and our own downtime, and so when a window may close."""
