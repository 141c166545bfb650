from pydantic import Field

from casemill.platform.settings.section import Section


class ServerSettings(Section):
    public_url: str | None = Field(default=None, pattern="^https?://")
    """The console's address, if people reach it from other machines. Links use it, and its host name is accepted."""
    allowed_hosts: tuple[str, ...] = ("127.0.0.1", "localhost", "::1")
    """Host names under which the console answers."""
    peer_url: str | None = Field(default=None, pattern=r"^https?://[^/?#@\s]+/?$")
    """Where other consoles reach this one, without a path. By default, the address on which it listens."""
