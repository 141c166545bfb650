from pathlib import Path

from pydantic import Field, SecretStr

from casemill.platform.settings.section import Section


class ClickHouseSettings(Section):
    url: str | None = Field(default=None, pattern="^https?://")
    """A server's `http://` or `https://` address. Without one, the engine runs in the process, on the data folder."""
    database: str = Field(default="casemill", pattern=r"^\w+$")
    """It is created if it does not exist."""
    username: str = "default"
    """The user on the server."""
    password: SecretStr = SecretStr("")
    """That user's password."""
    ca_file: Path | None = None
    """The certificate authority to trust for `https://`, instead of the usual ones."""
