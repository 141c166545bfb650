"""The faults. Each one breaks something, leaves it broken for a while, and returns once it is back."""

import os
import shutil
import time
from contextlib import suppress
from functools import partial

from casemill.platform.settings.kafka import KafkaSettings
from casemill_contracts.topics import DRAWS, RAW, REDACTED
from tests.support.kafka import produce
from tests.support.tools import wait_until


def _restart(process):
    process.start()
    process.wait()


def kill(process):
    process.kill()
    _restart(process)


def terminate(process):
    assert process.terminate() == 0, f"{process.name} did not drain and exit cleanly."
    _restart(process)


def outage(server, seconds):
    server.kill()
    time.sleep(seconds)
    server.start()


def rebalance(installation, service):
    """A second worker takes some partitions, and dies holding them."""
    extra = installation.worker(service, f"{service}-extra")
    try:
        _restart(extra)
        time.sleep(3)
    finally:
        extra.kill()


def fill(installation, disk, seconds=15):
    """Keeps the disk full for that long after the first write that it refuses."""
    ballast, ingest = disk / "ballast", installation.client(installation.ingest)

    def refused():
        with suppress(OSError):  # again and again, since merges give space back
            os.posix_fallocate(file.fileno(), ballast.stat().st_size, shutil.disk_usage(disk).free)
        # A bad record is counted in the store, so this writes even while the load waits.
        return ingest.http.post("/v1/requests", json=[0]).status_code == 503

    with ballast.open("wb") as file:
        wait_until(refused, "the full disk to refuse a write")
        until = time.monotonic() + seconds
        wait_until(lambda: refused() and time.monotonic() > until, "the end of the fault")
    ballast.unlink()


def poison(installation, broker):
    settings = KafkaSettings(brokers=broker.address, prefix=installation.prefix)
    for topic in (RAW, REDACTED, DRAWS):
        produce(
            settings,
            topic,
            [b"\xff\x00", b'{"type": "unheard_of"}'],
            headers=[("traceparent", b"\xfe"), ("x", None)],
        )
        installation.poisoned += 2


def on_kafka(installation, broker, clickhouse, seconds):
    """Those that say most come first, for runs too short for all."""
    processes = installation.processes
    return {
        "kill redaction": partial(kill, processes["redaction"]),
        "stop ClickHouse": partial(outage, clickhouse, seconds),
        "poison records": partial(poison, installation, broker),
        "restart the broker": partial(outage, broker, 1),
        "rebalance assembly": partial(rebalance, installation, "assembly"),
        **{f"kill {name}": partial(kill, process) for name, process in processes.items()},
        **{f"rebalance {name}": partial(rebalance, installation, name) for name in ("redaction", "sampling")},
        **{
            f"terminate {name}": partial(terminate, processes[name])
            for name in ("ingest", "redaction", "assembly")
        },
    }


def embedded(installation):
    return {
        "kill serve": partial(kill, installation.console),
        "terminate serve": partial(terminate, installation.console),
    }
