"""An installation that begins as format 1 left it, and a careful client of it."""

import os
import secrets
import shutil
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle

from casemill.app import TABLES
from casemill.lib.errors import OutcomeUnknown, Unavailable
from casemill.platform.db.connection import Pool
from casemill.platform.db.store import Store
from casemill.platform.settings.settings import Settings
from tests.e2e.chaos.forking import Forked
from tests.e2e.upgrade.stored import NOTES, secret, unpacked
from tests.support.clickhouse import Front
from tests.support.deployment import Embedded, OnKafka

_AHEAD = datetime.fromisoformat(NOTES["now"]) + timedelta(days=2) - datetime.now(UTC)
_PATIENCE_SECONDS = 2400


def now():
    """By the installations' clock."""
    return datetime.now(UTC) + _AHEAD


class Abandoned(Exception):
    """Another part of the run has failed."""


class Site:
    def __init__(self, installation, store, broker=None, clickhouse=None):
        self.installation, self.store, self.broker, self.clickhouse = installation, store, broker, clickhouse
        self.consoles = [
            each for name, each in installation.processes.items() if name.startswith(("console", "serve"))
        ]
        self._apis = cycle([installation.client(each) for each in self.consoles])
        self._ingest = installation.client(installation.ingest)
        self.counts, self.failovers, self.failed = Counter(), [], threading.Event()

    def sleep(self, seconds):
        if self.failed.wait(max(seconds, 0)):
            raise Abandoned

    def insist(self, call):
        """Again until it is acknowledged. All of this run's writes are safe to repeat."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return call()
            except (Unavailable, OutcomeUnknown):  # any other error fails the run
                assert time.monotonic() < deadline, "The installation never recovered."
                self.counts["calls repeated"] += 1
                self.sleep(1)

    def until(self, condition, what):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Gave up waiting for {what}."
            self.sleep(2)
        return result

    def send(self, path, body=None):
        return self.insist(lambda: self._ingest.post(path, body))

    def call(self, method, path, body=None, **query):
        """At each console in turn, as a load balancer would."""
        return self.insist(lambda: next(self._apis).call(method, path, body, **query))

    def rows(self, path, **query):
        return self.insist(lambda: list(next(self._apis).rows(path, **query)))

    def settle(self):
        wait_id = secrets.token_hex()
        self.until(lambda: self.call("POST", "/v1/settle", wait_id=wait_id)["settled"], "the steps")

    @contextmanager
    def stopped(self):
        """Its store, once every service has been killed."""
        self.installation.__exit__()
        with ExitStack() as stack:
            if not (front := self.clickhouse):
                (front := Front(self.store)).start()
                stack.callback(front.kill)
            yield stack.enter_context(closing(Store(Pool(Settings(clickhouse={"url": front.url})), TABLES)))


def _environment(window):
    return {
        "CHAOS_AHEAD": str(_AHEAD.total_seconds()),
        "CASEMILL_KEY": secret("redaction"),
        "CASEMILL_CLICKHOUSE_DATABASE": "casemill",
        "CASEMILL_DRIFT_WINDOW": f"{window}s",
        "CASEMILL_GRACE": f"{max(window // 2, 2)}s",
        "CASEMILL_SAMPLING_WINDOW": f"{max(6 * window, 60)}s",
        "CASEMILL_SAMPLING_BUDGET": "20",
        "CASEMILL_TOPICS_SAMPLE": "100",
    }


def _upgrade(process, store, *, killed):
    """A command migrates the store, and stops format 1's shadow, whose engine is long gone."""

    def tables():
        return sum(name.endswith(".sql") for _, _, names in os.walk(store) for name in names)

    command, before = (
        partial(Forked, ["shadow", "stop", "mirror"], process.environment, process.log),
        tables(),
    )
    if killed:
        first = command()
        while tables() == before and first.poll() is None:
            time.sleep(0.01)
        first.kill()
        first.wait()
    part = tables()
    assert command().wait() == 0, process.log.read_text()
    assert not killed or before < part < tables(), "The kill did not fall inside the migration."


@contextmanager
def embedded(folder, disk, window, *, calm=False):
    data = unpacked("stopped", disk)
    installation = Embedded(folder, _environment(window), data, Forked)
    _upgrade(installation.console, data / "clickhouse", killed=not calm)
    with installation:
        yield Site(installation, data / "clickhouse")


@contextmanager
def on_kafka(folder, disk, window, broker, session):
    store = shutil.move(unpacked("stopped", disk) / "clickhouse", disk / "clickhouse")
    clickhouse = Front(store)
    clickhouse.start()
    try:
        environment = _environment(window) | {"CASEMILL_KAFKA_SESSION_SECONDS": str(session)}
        installation = OnKafka(folder, broker, clickhouse.url, environment, Forked)
        installation.processes["console-2"] = installation.worker("console", "console-2")
        _upgrade(installation.console, store, killed=True)
        with installation:
            yield Site(installation, store, broker, clickhouse)
    finally:
        clickhouse.kill()
