"""Tokens, signing in, and the audit log."""
