"""One installation under load and faults. It ends with a real incident, to show that drift was awake."""

import re
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from casemill.traffic.drift.tables.profiles import volumes
from tests.e2e.chaos import erasing
from tests.e2e.chaos.imported import Imports
from tests.e2e.chaos.live import APP, Live
from tests.e2e.chaos.site import now

_AT_ONCE = 4
_OLD = ("/v1/requests?app=shop", "/v1/labels", "/v1/cases", "/v1/snapshots", "/v1/reports")


class Plan(NamedTuple):
    requests: int
    """Live ones. More are sent if the faults outlast them."""
    imported: int
    faults: int
    seconds: float
    window: int
    seed: int = 1


def calm_imports(site, plan):
    imports = Imports(site, plan.imported, plan.window)
    imports.run()
    return imports.stored()


class Trial:
    def __init__(self, name, site, plan, kinds):
        self._name, self._site, self._plan, self._kinds = name, site, plan, kinds
        self._live = Live(site, plan.requests / plan.seconds, plan.seed)
        self._imports = Imports(site, plan.imported, plan.window)
        self._erased = range(1, max(plan.faults // 10, 1) + 1)
        self._struck, self._peak, self._began = [], (0, ""), time.monotonic()
        self._errors = []
        self._pool = ThreadPoolExecutor(_AT_ONCE + 5)

    def run(self):
        """Returns the evidence, for `checks.problems`."""
        site, live, plan = self._site, self._live, self._plan
        with self._pool:
            self._start(live.run)
            busy = 0.85 * plan.seconds
            others = [
                self._start(self._imports.run, busy / 2),
                self._start(erasing.erase_users, site, live, self._erased, busy),
                self._start(self._strike_all, busy),
            ]
            watched = self._start(self._watch_the_end, others)
            try:
                wait([watched])
            except KeyboardInterrupt:
                site.failed.set()
                raise
        if self._errors:
            raise self._errors[0]
        return self._evidence() | watched.result()

    def _start(self, work, *arguments):
        def failing_all():
            try:
                return work(*arguments)
            except BaseException as error:
                self._errors.append(error)
                self._site.failed.set()
                raise

        return self._pool.submit(failing_all)

    def _say(self, what):
        behind = (now() - self._live.sent_until).total_seconds()
        print(
            f"{self._name} {time.monotonic() - self._began:5.0f} s  {what} ({behind:.0f} s queued)",
            flush=True,
        )

    def _strike_all(self, seconds):
        """Each in its time, or as soon after as what it needs is free."""
        random, count, running = Random(self._plan.seed), self._plan.faults, {}
        chosen = list(islice(cycle(self._kinds), count))
        random.shuffle(chosen)
        waiting = [
            (self._began + seconds * (n + random.random()) / count, kind) for n, kind in enumerate(chosen)
        ]
        while waiting or running:
            for ended in [each for each in running if each.done()]:
                ended.result()
                del running[ended]
            for due, kind in [*waiting]:
                fault, in_use = self._kinds[kind], {need for needs in running.values() for need in needs}
                if due <= time.monotonic() and len(running) < _AT_ONCE and in_use.isdisjoint(fault.needs):
                    waiting.remove((due, kind))
                    self._note_memory()
                    self._say(kind)
                    self._struck.append(time.monotonic())
                    running[self._start(fault.strike)] = fault.needs
            self._site.sleep(0.2)

    def _note_memory(self):
        for name, each in self._site.installation.processes.items():
            with suppress(OSError, TypeError):  # it is dead just now
                status = Path(f"/proc/{each.process.pid}/status").read_text()
                self._peak = max(self._peak, (int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024, name))

    def _watch_the_end(self, others):
        """Alerts are read while traffic still flows, since its end is a silence."""
        site, live, window = self._site, self._live, timedelta(seconds=self._plan.window)
        wait(others)
        site.sleep(0)
        site.until(lambda: now() - live.sent_until < window + timedelta(seconds=5), "the exporter's queue")
        live.incident = max(now(), live.began + 12 * window)
        self._say("a real incident begins")

        def alerts():
            return [row for row in site.rows("/v1/drift/alerts") if row["origin"] == "live"]

        def series():
            return next(
                (
                    row
                    for row in site.rows("/v1/drift/series")
                    if row["window_seconds"] == window.seconds and row["origin"] == "live"
                ),
                None,
            )

        # The hourly path confirms a page in later windows, which must include those after the last fault.
        judged = live.incident + 4 * window
        site.until(
            lambda: (row := series()) and datetime.fromisoformat(row["closed_until"]) >= judged, "windows"
        )
        site.until(lambda: len(live.expected) >= self._plan.requests, "the traffic")
        deadline = time.monotonic() + 300
        site.until(
            lambda: any(each["severity"] == "page" for each in alerts()) or time.monotonic() > deadline,
            "a page",
        )
        found = {"alerts": alerts(), "series": series(), "incident": live.incident}
        live.ending = True
        return found

    def _evidence(self):
        site, live = self._site, self._live
        site.settle()
        site.call("POST", "/v1/frames")
        site.settle()
        self._note_memory()
        old = {
            path: site.rows(path) if "?" not in path else site.rows("/v1/requests", app="shop")
            for path in _OLD
        }
        erased = {request_id for user in self._erased for request_id, _, _ in live.users[user]}
        found = {
            "sent": {id_: facts for id_, facts in live.expected.items() if id_ not in erased},
            "erased": len(erased),
            "requests": [
                (
                    row["request_id"],
                    row["model_calls"],
                    row["output_tokens"],
                    row["feedback"].get("rating"),
                    row["started_at"],
                )
                for row in site.rows("/v1/requests", app=APP)
            ],
            "frames": [
                row
                for row in site.rows("/v1/frames")
                if row["origin"] == "live" and datetime.fromisoformat(row["window_end"]) > live.began
            ],
            "draws": [
                row for row in site.rows("/v1/draws") if row["app"] == APP and row["purpose"] == "estimate"
            ],
            "tasks": [row["sample_id"] for row in site.rows("/v1/tasks")],
            "imports": self._imports.stored(),
            "imports sent": {"requests": self._imports.requests, "labels": self._imports.labels},
            "format 1": old,
            "letters": [row["reason"] for row in site.rows("/v1/dead-letters")],
            "spanning": sum(
                any(acks[0] < at < acks[-1] for at in self._struck) for acks in live.traces.values()
            ),
            "traces": len(live.traces),
            "faults": len(self._struck),
            "failovers": site.failovers,
            "counts": site.counts,
            "memory": self._peak,
            "seconds": time.monotonic() - self._began,
        }
        # This reads every table, so nothing is left in an embedded store's journal.
        site.call("POST", "/v1/erasures/preview", {"scope": "user", "id": f"watched-{erasing.KEPT_USER}"})
        with site.stopped() as store:
            found["words"] = erasing.tables_with_words(store, [erasing.KEPT_USER, *self._erased])
            judged = volumes(store, f"live-{self._plan.window}s", live.began - timedelta(minutes=1), now())
        windows = {int(start.timestamp()): requests for start, requests in judged.items()}
        return found | {"windows": windows, "logs": site.installation.logs()}
