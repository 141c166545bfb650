"""The installation's secret, behind every placeholder and pseudonym."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from casemill.lib.errors import BadInput

MIN_LENGTH = 32
PSEUDONYM = re.compile("h_[0-9a-f]{32}")
SHORTENED = re.compile("h_[0-9a-f]{10,31}…?")
"""The start of a pseudonym, as a page shows it."""


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Key":
        if len(text.strip()) < MIN_LENGTH:
            raise BadInput(
                f"The redaction key needs at least {MIN_LENGTH} characters. "
                "Make one with `openssl rand -hex 32`."
            )
        return cls(hashlib.sha256(text.strip().encode()).digest())

    def digest(self, purpose: str, value: str) -> str:
        """A keyed hash of 32 hexadecimal digits. Hashes made for different purposes cannot be joined."""
        data = f"{purpose}\0{value}".encode(errors="surrogatepass")
        return hashlib.blake2b(data, key=self.secret, digest_size=16).hexdigest()

    def pseudonym(self, value: str) -> str:
        """How a user id, a session id, or another id that holds personal data is stored."""
        return f"h_{self.digest('pseudonym', value)}"

    def hidden(self, stored_id: str) -> str:
        """An id's pseudonym, unless it is empty or is one already."""
        return self.pseudonym(stored_id) if stored_id and not PSEUDONYM.fullmatch(stored_id) else stored_id

    def sought(self, typed_id: str) -> str:
        """Like `hidden`, for an id to look for, which may be a shortened pseudonym."""
        return typed_id if SHORTENED.fullmatch(typed_id) else self.hidden(typed_id)

    @property
    def fingerprint(self) -> str:
        return self.digest("fingerprint", "")[:16]


def create_key_file(path: Path) -> None:
    """Write a new key, unless there is one. Of several processes that start at once, one wins."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write(secrets.token_hex(32) + "\n")
        file.flush()
        os.fsync(file.fileno())
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        pass
    finally:
        draft.unlink()
