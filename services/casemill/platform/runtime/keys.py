"""Gives a process the redaction key, and refuses one that is not the store's."""

from casemill.lib.errors import Conflict
from casemill.lib.key import Key
from casemill.platform.db.installation import Fact, read_fact
from casemill.platform.db.store import Store
from casemill.platform.db.times import utc_now
from casemill.platform.settings.key import key_path, lacks_key, read_key
from casemill.platform.settings.settings import Settings

_FACT = "key_fingerprint"
_REMEDY = "Restore that key to {path}, or set CASEMILL_KEY. With another, no placeholder or id would match."


def load_key(settings: Settings, store: Store) -> Key:
    path, recorded = key_path(settings), read_fact(store, _FACT)
    if recorded and lacks_key(settings):
        raise Conflict("The store's redaction key is missing. " + _REMEDY.format(path=path))
    key = read_key(settings)
    if recorded is None:
        store.insert([Fact(name=_FACT, value=key.fingerprint, set_at=utc_now())])
        recorded = read_fact(store, _FACT)
    if recorded != key.fingerprint:
        raise Conflict("The store was written with a different redaction key. " + _REMEDY.format(path=path))
    return key
