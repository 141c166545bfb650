"""The redaction key that the settings give."""

from pathlib import Path

from casemill.lib.errors import BadInput
from casemill.lib.key import Key, create_key_file
from casemill.platform.settings.settings import Settings


def key_path(settings: Settings) -> Path:
    return settings.key_file or settings.data_dir / "redaction.key"


def lacks_key(settings: Settings) -> bool:
    return settings.key is None and not key_path(settings).exists()


def read_key(settings: Settings) -> Key:
    """A new one is made if there is none."""
    path = key_path(settings)
    try:
        if lacks_key(settings):
            create_key_file(path)
        return Key.parse(settings.key.get_secret_value() if settings.key else path.read_text())
    except OSError as error:
        raise BadInput(f"Cannot use the key file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise BadInput(f"The key file {path} is not text.") from None
