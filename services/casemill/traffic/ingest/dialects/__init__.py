"""The conventions in which instrumentation libraries write, each reduced to a fragment."""
