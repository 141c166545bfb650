"""The Kafka transport: FastStream on aiokafka, with a consumer group for each step."""
