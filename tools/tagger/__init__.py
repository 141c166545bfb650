"""Trains the name tagger of the fast pass: `make tagger`."""
