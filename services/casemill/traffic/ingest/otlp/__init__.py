"""OTLP, over HTTP, over gRPC and from the Collector's Kafka topics."""
