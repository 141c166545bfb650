"""Comparing slices of traffic, and finding what sets some requests apart."""
