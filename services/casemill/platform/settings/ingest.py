from pydantic import Field

from casemill.platform.settings.section import Section
from casemill_contracts.feedback import Scale


class IngestSettings(Section):
    grpc_host: str = "127.0.0.1"
    """The address on which OTLP/gRPC listens."""
    grpc_port: int = Field(default=4317, ge=0, le=65535)
    """The port of OTLP/gRPC; 0 takes a free one. If it is busy, the server runs without gRPC and says so."""
    attributes: tuple[str, ...] = ("deployment.environment.name", "service.version")
    """Span, resource and metadata attributes to store (redacted) and filter by, besides `drift.attributes`.
    In a JSON request, an attribute that is named here can be filtered by even if its value is a sentence."""
    feedback_scales: dict[str, Scale] = {}
    """The worst and the best value of each type of feedback that does not run from 0 to 1, as in `{rating: 1-5}`.
    A record's own `scale` overrides this."""
