"""Connections to ClickHouse: a server, or chDB in this process."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from queue import Empty, LifoQueue

import clickhouse_connect
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.httputil import get_pool_manager

from casemill.lib.errors import Conflict
from casemill.lib.proxies import on_loopback
from casemill.platform.db.engine import engine_path, remove_cut_mutations
from casemill.platform.db.errors import translated
from casemill.platform.db.write_guard import WriteGuard, explaining_start
from casemill.platform.settings.settings import Settings

OLDEST_SERVER = (25, 8)

_SESSION = {
    "final": 1,  # every read deduplicates, so no query can forget to
    "date_time_input_format": "best_effort",
    "date_time_output_format": "iso",
    "output_format_json_quote_64bit_integers": 0,
    "async_insert": 0,
    "log_queries": 0,  # a server's log would keep searched phrases and ids where erasure does not reach
    # Behind ClickHouse Cloud's load balancer, a read may reach a replica that has yet to see the last write.
    "select_sequential_consistency": 1,
    "min_insert_block_size_bytes": 2**23,  # so that INSERT … SELECT writes no large part
    "max_partitions_per_insert_block": 0,
    "input_format_skip_unknown_fields": 0,
    "input_format_parallel_parsing": 0,  # our blocks are too small to repay its threads
    "output_format_parallel_formatting": 0,
    # A long sort goes through the disk, so that an export's memory does not grow with the table.
    "max_bytes_before_external_sort": 2**26,
    "max_bytes_ratio_before_external_sort": 0,
    "prefer_external_sort_block_bytes": 2**20,
}


_without_proxy = cache(get_pool_manager)  # the driver never lets go of one


class Pool:
    """Lends each caller a client of its own, because one client serialises its calls."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: LifoQueue[Client] = LifoQueue()
        # With no settings, since a server that is too old would refuse those before it could be told so.
        embedded = settings.clickhouse.url is None
        if embedded:
            remove_cut_mutations(engine_path(settings.data_dir))
        opening = explaining_start(settings.data_dir) if embedded else nullcontext()
        with opening, translated(), self._connect(None, {}) as bootstrap:
            _refuse_old_server(str(bootstrap.command("SELECT version()")))
            bootstrap.command(f"CREATE DATABASE IF NOT EXISTS {settings.clickhouse.database}")
            self._idle.put(self._connect(settings.clickhouse.database))
            self._guard = WriteGuard(self._ask, Path(engine_path(settings.data_dir))) if embedded else None
            self.folder = settings.data_dir if embedded else None

    def _ask(self, sql: str) -> str:
        with self._borrow() as client:
            return client.raw_query(sql, fmt="TSVRaw" if sql.split()[0] == "SELECT" else None).decode()

    def writing(self) -> AbstractContextManager[None]:
        """Raises unless what was written inside it is on the disk."""
        return self._guard.writing() if self._guard else nullcontext()

    def require_room(self) -> None:
        if self._guard:
            self._guard.require_room()

    def _connect(self, database: str | None, session: Mapping[str, object] = _SESSION) -> Client:
        server = self._settings.clickhouse
        if server.url is None:
            path = engine_path(self._settings.data_dir)
            return clickhouse_connect.get_client(
                interface="chdb", path=path, database=database, settings=dict(session)
            )
        ca_cert = str(server.ca_file) if server.ca_file else None
        return clickhouse_connect.get_client(
            dsn=server.url,
            interface=server.url.partition(":")[0],  # the scheme of a DSN alone does not turn TLS on
            username=server.username,
            password=server.password.get_secret_value(),
            database=database,
            settings=dict(session),
            ca_cert=ca_cert,
            pool_mgr=_without_proxy(ca_cert=ca_cert) if on_loopback(server.url) else None,
            autogenerate_session_id=False,
        )

    def _watched(self) -> AbstractContextManager[None]:
        return self._guard.explaining() if self._guard else nullcontext()

    @contextmanager
    def client(self) -> Iterator[Client]:
        with self._watched(), self._borrow() as client:
            yield client

    @contextmanager
    def _borrow(self) -> Iterator[Client]:
        with translated():
            try:
                client = self._idle.get_nowait()
            except Empty:
                client = self._connect(self._settings.clickhouse.database)
            try:
                yield client
            finally:
                self._idle.put(client)

    @contextmanager
    def own_client(self, settings: Mapping[str, str]) -> Iterator[Client]:
        """For one caller's settings. Given with the query instead, they make chDB buffer a whole stream."""
        with self._watched(), translated(), self._connect(self._settings.clickhouse.database) as client:
            for name, value in settings.items():
                client.set_client_setting(name, value)
            yield client

    def close(self) -> None:
        if self._guard:
            self._guard.close()
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()


def _refuse_old_server(version: str) -> None:
    if tuple(map(int, version.split(".")[:2])) < OLDEST_SERVER:
        oldest = ".".join(map(str, OLDEST_SERVER))
        raise Conflict(
            f"ClickHouse {version} is too old: Casemill needs {oldest} or later. Upgrade the server."
        )
