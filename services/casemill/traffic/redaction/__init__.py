"""The two passes of redaction: the fast one on all traffic, and the deep one on every sample."""
