"""The pages of an investigation, among a million sampled and labelled requests: see `multiplied`."""

import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from casemill.platform.settings.settings import Settings
from tests.bench.multiplied import multiply, sample_and_label
from tests.support.harness import running

REQUESTS = int(os.environ.get("BENCH_MILLION", "1000000"))


def investigation(store, requests):
    """For each page, its target in milliseconds and five addresses. They differ, since ClickHouse remembers filters."""
    ids = [f"req-{requests * n // 6}" for n in range(1, 6)]
    rows = store.query("SELECT * FROM requests WHERE request_id IN {ids:Array(String)}", ids=ids)

    def each(address):
        return [address.format(n=n, ref=row["request_id"][4:], **row) for n, row in enumerate(rows)]

    common = ("my card", "the card", "my account", "top up", "transfer")
    return {
        "the list, all of it": (300, each("/requests?since=7{n}d")),
        "the list, 24 hours": (300, each("/requests?since=144{n}m")),
        "errors, slowest first": (300, each("/requests?since=7{n}d&where=error=*&sort=latency")),
        "bad feedback": (300, each("/requests?since=7{n}d&where=feedback=bad")),
        "an id in the search box": (300, each("/search?q={trace_id}")),
        "a rare phrase": (1000, each("/requests?since=all&search=ref-{ref})")),
        "a common phrase": (1000, [f"/requests?since=all&search={phrase}" for phrase in common]),
        "a Chinese phrase": (
            1000,
            [f"/requests?since=all&search={p}" for p in ("酒店", "景点", "电话", "评分", "推荐")],
        ),
        "a request, for a viewer": (300, each("/requests/{trace_key}")),
        "a request, with its text": (1000, each("/requests/{trace_key}")),
        "a session, for a viewer": (300, each("/sessions/{session_id}?app={app}")),
        "a session, with its text": (300, each("/sessions/{session_id}?app={app}")),
        "a comparison of models": (300, each("/compare?since=7{n}d&by=model")),
        "a comparison of prompts": (300, each("/compare?since=7{n}d&by=prompt_version")),
        "a comparison, 24 hours": (300, each("/compare?since=144{n}m&by=model")),
        "what is different": ("", each("/compare/different?since=7{n}d&where=error=*")),
        "sessions by cost": ("", each("/sessions?since=7{n}d&sort=cost")),
        "the overview": ("", each("/?since=7{n}d")),
        "the Traffic page": ("", each("/traffic?since=7{n}d")),
        "the pass rate": ("", each("/quality?since=7{n}d")),
    }


def milliseconds(work):
    """Of the clock, and of CPU on all cores."""
    began, used = time.monotonic(), time.process_time()
    work()
    return (time.monotonic() - began) * 1000, (time.process_time() - used) * 1000


def report(casemill, requests):
    def load(http, path):
        assert http.get(path).status_code < 400, path

    viewer = casemill.as_role("viewer").http
    print(f"{f'among {requests:,} requests':<32}{'ms':>8}{'of CPU':>8}{'target':>8}")
    for name, (target, paths) in investigation(casemill.store, requests).items():
        http = viewer if name.endswith("viewer") else casemill.http
        times = [milliseconds(partial(load, http, path)) for path in paths]
        clock, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"{name:<32}{clock:8.0f}{cpu:8.0f}{target:>8}", flush=True)
    scan = "SELECT countIf(positionCaseInsensitiveUTF8(conversation, 'my card') > 0) FROM conversations"
    clock, cpu = milliseconds(partial(casemill.store.query, scan))
    print(f"{'a bare scan of the stored text':<32}{clock:8.0f}{cpu:8.0f}")  # which shows the machine's speed


def main(data: Path):
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        multiply(casemill, data, REQUESTS)
        sample_and_label(casemill)
        report(casemill, REQUESTS)
