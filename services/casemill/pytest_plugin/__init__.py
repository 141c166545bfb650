"""One test for each case of a snapshot, and then the gate's verdict. docs/guides/python.md is its guide."""
