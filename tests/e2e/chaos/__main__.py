"""Sends the same load to a calm embedded server, a broken one, and broken services on Kafka, and compares."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.e2e.chaos import faults
from tests.e2e.chaos.trial import compare, run
from tests.support.clickhouse import Front
from tests.support.deployment import Embedded, OnKafka
from tests.support.kafka import Broker
from tests.support.tools import Certificate, program

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--requests", type=int, default=100_000)
parser.add_argument("--faults", type=int, default=50, help="a fifth of them strike the embedded server")
parser.add_argument("--outage", type=float, default=60, help="how many seconds ClickHouse stays down")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--disk", type=Path, help="a small file system to fill; by default one is made")
options = parser.parse_args()


def main(folder, disk):
    def full_disk(installation):
        return {"fill the disk": partial(faults.fill, installation, disk)}

    trial = partial(run, requests=options.requests, seed=options.seed)
    with Embedded(folder / "calm") as installation:
        calm = trial("Calm", installation)
    assert calm["draws"]
    share = max(1, options.faults // 5)
    with ExitStack() as stack:
        broker, clickhouse = Broker(folder, Certificate(folder)), Front(disk / "clickhouse")
        for server in (broker, clickhouse):
            server.start()
            stack.callback(server.kill)
        installation = stack.enter_context(OnKafka(folder / "kafka", broker, clickhouse.url))
        kinds = full_disk(installation) | faults.on_kafka(installation, broker, clickhouse, options.outage)
        compare(calm, trial("Kafka", installation, kinds=kinds, count=options.faults - share))
    shutil.rmtree(disk / "clickhouse")
    with Embedded(folder / "embedded", data_dir=disk / "embedded") as installation:
        kinds = full_disk(installation) | faults.embedded(installation)
        compare(calm, trial("Embedded", installation, kinds=kinds, count=share))
    print("Nothing acknowledged was lost or counted twice, and draws and alerts equal the calm run's.")


if options.disk is None:
    # A file system of our own, small enough to fill, needs a mount namespace.
    size = str(2**28 + options.requests * 20_000)
    mount = ["--dev-bind", "/", "/", "--size", size, "--tmpfs", "/mnt", "--die-with-parent"]
    bwrap = program("bwrap", "bubblewrap")
    os.execv(bwrap, [bwrap, *mount, sys.executable, "-m", "tests.e2e.chaos", *sys.argv[1:], "--disk", "/mnt"])
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
logs = Path(tempfile.mkdtemp(prefix="casemill-chaos-"))
print(f"Logs are in {logs} until the run succeeds.", flush=True)
main(logs, options.disk)
shutil.rmtree(logs)
