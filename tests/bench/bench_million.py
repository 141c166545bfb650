"""A million requests into `casemill serve`: how time, memory and disk grow, and how fast the console stays.

The traffic is dated evenly over the last ten days, so drift and sampling work through it as it comes.
"""

import os
import re
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.bench.otlp_load import Load, cpu_seconds
from tests.support.deployment import Embedded

REQUESTS = int(os.environ.get("BENCH_MILLION", "1000000"))
TENTH = REQUESTS // 10
DAY = timedelta(days=1)


def fill(load, installation):
    """Seconds of the clock and of CPU for each tenth."""
    first_day = datetime.now(UTC) - 10 * DAY
    for day in range(10):
        before = cpu_seconds(installation.console)
        seconds = load.send(installation, TENTH, lambda n, day=day: first_day + DAY * (day + n / TENTH))
        cpu = cpu_seconds(installation.console) - before
        print(
            f"{(day + 1) * TENTH:>9,}  {seconds:4.0f} s, {cpu * 1000 / TENTH:.2f} ms of CPU each", flush=True
        )
        yield seconds, cpu


def pages(http):
    """Every page in the menu, and one of each kind that those link to."""
    found, waiting = {}, ["/"]
    while waiting:
        path = waiting.pop(0)
        kind = re.sub(r"(?<=/)([a-z]+_)?[0-9a-z]{12,}|(?<=/signals/).*|(?<=\?).*", "…", path)
        if kind not in found and not path.startswith(("/static", "/v1", "/requests.export")):
            found[kind] = path
            links = re.findall(r'href="(/[^"#]*)', http.get(path).raise_for_status().text)
            waiting += [link.replace("&amp;", "&") for link in links]
    return found


def milliseconds(http, paths):
    def once(path):
        began = time.monotonic()
        http.get(path).raise_for_status()
        return (time.monotonic() - began) * 1000

    return {kind: statistics.median(once(path) for _ in range(5)) for kind, path in paths.items()}


def during_export(installation, measure):
    measured = threading.Event()

    def export():
        while not measured.is_set():
            with installation.client(installation.console).http.stream("GET", "/v1/requests") as reply:
                any(measured.is_set() for _ in reply.iter_bytes())

    with ThreadPoolExecutor(1) as exporter:
        exporting = exporter.submit(export)
        try:
            return measure()
        finally:
            measured.set()
            exporting.result()


def peak_megabytes(server):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) // 1024
    )


def look(installation):
    http = installation.api.http
    paths = pages(http)
    calm = milliseconds(http, paths)
    busy = during_export(installation, lambda: milliseconds(http, paths))
    print("page                                      ms  during an export (target: under 500)")
    for kind in sorted(paths, key=busy.get, reverse=True):
        print(f"{kind[:38]:<38}{calm[kind]:6.0f}{busy[kind]:6.0f}")
    print(f"peak memory {peak_megabytes(installation.console):,} MB with the export")


def main(data: Path):
    with tempfile.TemporaryDirectory() as folder, Embedded(Path(folder)) as installation:
        seconds, cpu = zip(*fill(Load(data), installation), strict=True)
        print(f"time grew {sum(seconds) / seconds[0]:.1f} times and CPU {sum(cpu) / cpu[0]:.1f} (target 11)")
        print(f"peak memory {peak_megabytes(installation.console):,} MB (target 1,500)")
        look(installation)
        files = (file for file in installation.console.data_dir.rglob("*") if file.is_file())
        print(f"disk {sum(file.stat().st_size for file in files) / REQUESTS:,.0f} bytes a request")
