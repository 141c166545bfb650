"""What a command starts when it only lists what a data folder holds: the store and one router, and no stage.

Importing every service takes longer than all else that such a command does.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pkgutil import resolve_name
from typing import Any

from fastapi import FastAPI
from prometheus_client import CollectorRegistry

from casemill.platform.db.connection import Pool
from casemill.platform.db.migrate import is_up_to_date
from casemill.platform.db.store import Store
from casemill.platform.db.times import utc_now
from casemill.platform.hooks import Hook
from casemill.platform.runtime.folder import private_temporary_files
from casemill.platform.runtime.keys import load_key
from casemill.platform.service import Service
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import PUT_OFF, Context
from casemill.platform.tables import outbox
from casemill.platform.web.api import build_api
from casemill_contracts.topics import REDACTED

ROUTERS = {
    "audit": "casemill.admin.access.routes:router",
    "cases": "casemill.review.curation.routes.cases:router",
    "corpora": "casemill.review.curation.routes.corpora:router",
    "draws": "casemill.review.sampling.routes:router",
    "frames": "casemill.review.sampling.routes:router",
    "imports/history": "casemill.admin.erasure.undo.routes:router",
    "judge-jobs": "casemill.review.judges.routes:router",
    "judges": "casemill.review.judges.routes:router",
    "leaks": "casemill.admin.erasure.leaks.routes:router",
    "releases": "casemill.release.rollout.routes:router",
    "reports": "casemill.release.gate.routes:router",
    "requests": "casemill.traffic.assembly.routes:router",
    "runs": "casemill.release.replay.routes:router",
    "sessions": "casemill.console.sessions:router",
    "shadows": "casemill.release.replay.shadow_routes:router",
    "snapshots": "casemill.review.curation.routes.snapshots:router",
    "tokens": "casemill.admin.access.routes:router",
}
"""By the path, below /v1/, of a route that neither publishes nor walks the tables."""
USUAL_ANSWERS = {
    "casemill.traffic.assembly.hooks:KNOWN_TOPICS": "casemill.traffic.topics.directory:known_topics",
    "casemill.platform.stage:LEARNED": "casemill.traffic.redaction.flagged:words_to_remove",
    "casemill.platform.stage:PUT_OFF": "casemill.traffic.assembly.putting_off:put_off",
}
"""Any other hook is answered too, but only once every service has been imported."""


class _Answers(dict[Hook[Any], Any]):
    def __missing__(self, hook: Hook[Any]) -> Any:
        usual = (answer for asked, answer in USUAL_ANSWERS.items() if resolve_name(asked) is hook)
        answer = next(usual, None)
        self[hook] = resolve_name(answer) if answer else resolve_name("casemill.app:ANSWERS")[hook]
        return self[hook]


def prepare(path: str) -> Service:
    """Import the route, which needs no store yet."""
    return Service("casemill.console", routers=(resolve_name(ROUTERS[path]),))


@contextmanager
def open_listing(settings: Settings, service: Service) -> Iterator[FastAPI | None]:
    """None if the folder is new, of an older format or has traffic to assemble: that takes the whole application."""
    with private_temporary_files(settings.data_dir), closing(Store(Pool(settings), ())) as store:
        if is_up_to_date(store) and not outbox.is_behind(store, "assembly", REDACTED.name):
            context = Context(
                settings, store, load_key(settings, store), utc_now, CollectorRegistry(), _Answers()
            )
            if not context.ask(PUT_OFF)(context):
                yield build_api(context, [service])
                return
    yield None
