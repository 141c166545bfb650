"""Imports of files: taking their rows, trying them out, and the record of each."""
