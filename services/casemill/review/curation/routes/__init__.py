"""The API of corpora, cases and snapshots."""
