"""Listing imports, and taking one back. Unlike an erasure it leaves no tombstones, so the rows may come again."""
