"""Erasing a request, a session or a user from every table, and applying retention."""
