"""Gives a process the redaction key, and refuses one that is not the store's."""

from datetime import UTC, datetime

from casemill.lib.errors import Conflict
from casemill.lib.key import Key, create_key_file
from casemill.platform.db.installation import Fact, read_fact
from casemill.platform.db.store import Store
from casemill.platform.settings.settings import Settings

_FACT = "key_fingerprint"
_REMEDY = "Restore that key to {path}, or set CASEMILL_KEY. With another, no placeholder or id would match."


def load_key(settings: Settings, store: Store) -> Key:
    path = settings.key_file or settings.data_dir / "redaction.key"
    recorded = read_fact(store, _FACT)
    if settings.key is None and not path.exists():
        if recorded:
            raise Conflict("The store's redaction key is missing. " + _REMEDY.format(path=path))
        create_key_file(path)
    key = Key.parse(settings.key.get_secret_value() if settings.key else path.read_text())
    if recorded is None:
        store.insert([Fact(name=_FACT, value=key.fingerprint, set_at=datetime.now(UTC))])
        recorded = read_fact(store, _FACT)
    if recorded != key.fingerprint:
        raise Conflict("The store was written with a different redaction key. " + _REMEDY.format(path=path))
    return key
