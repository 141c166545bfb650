"""Drift in the console: pages, forms, charts and summaries."""
