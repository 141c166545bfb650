"""One request from all the fragments of a trace, whatever order they came in and however often."""
