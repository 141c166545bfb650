"""The pages that join several services."""
