from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from casemill.platform.settings.section import Section

REPLICAS = 3
"""Enough to keep two copies of every acknowledged record while a broker is down."""


def min_in_sync(replicas: int) -> int:
    """Two copies where that still leaves a broker to spare."""
    return 2 if replicas > 2 else 1


class KafkaSettings(Section):
    brokers: str | None = None
    """Bootstrap servers, separated by commas. Without them, events pass through the store."""
    prefix: str = Field(default="", pattern=r"^[\w.-]*$")
    """Put before the name of every topic and consumer group, for installations that share a cluster."""
    partitions: int = Field(default=6, ge=1)
    """The partitions of new topics that several workers can share. It is the most workers that a service can use."""
    replication: int | None = Field(default=None, ge=1)
    """The replicas of new topics. By default 3, or fewer on a smaller cluster, counting brokers that are down."""
    max_message_bytes: int = Field(default=8 * 2**20, ge=1_000_000, le=90 * 2**20)
    """For new topics: the largest request or span, once compressed. Managed services often allow no more."""
    tls: bool = False
    """Whether to connect with TLS."""
    ca_file: Path | None = None
    """The certificate authority to trust, instead of the system's. Naming one turns TLS on."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    """Used when `username` is set."""
    username: str | None = None
    """The SASL user."""
    password: SecretStr = SecretStr("")
    """That user's password."""
    session_seconds: int = Field(default=20, ge=1)
    """How long a worker or console may be unresponsive before another takes over."""
