"""Comparing several candidates on the same cases, and choosing one."""
