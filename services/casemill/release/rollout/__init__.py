"""The record of releases. It gives evidence, and never routes traffic."""
