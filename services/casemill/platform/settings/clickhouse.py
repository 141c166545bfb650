from pathlib import Path

from pydantic import Field, SecretStr

from casemill.platform.settings.section import Section


class ClickHouseSettings(Section):
    url: str | None = Field(default=None, pattern="^https?://")
    """A server's `http://` or `https://` address. Without one, an embedded ClickHouse uses the data folder."""
    database: str = Field(default="casemill", pattern=r"^\w+$")
    """The database, which is created if it does not exist."""
    username: str = "default"
    """The user on the server."""
    password: SecretStr = SecretStr("")
    """That user's password."""
    ca_file: Path | None = None
    """The certificate authority to trust for `https://`, instead of the usual ones."""
