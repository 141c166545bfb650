"""The pass rate of all traffic, estimated from labelled draws and a judge's scores."""
