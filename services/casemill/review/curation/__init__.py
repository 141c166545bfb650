"""Curation: labelled samples become cases, which are checked and sealed in snapshots."""
