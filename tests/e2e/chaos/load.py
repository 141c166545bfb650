"""Two days of traffic and a day's labels, sent as a careful client would: again until acknowledged."""

import json
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

from casemill.demo.traffic import visits
from casemill.lib.errors import Unavailable

_BATCHES_A_DAY = 100
_SMALLEST_BATCH = 100
_START = datetime(2026, 3, 2, tzinfo=UTC)


class Load:
    def __init__(self, installation, requests):
        self._installation, self._requests = installation, requests
        self._ingest = installation.client(installation.ingest)
        self._batch = max(_SMALLEST_BATCH, requests // 2 // _BATCHES_A_DAY)
        self._flawed, self._draws = set(), []
        self.acknowledged = Counter()
        self.retries = 0

    def steps(self):
        """The work in small pieces, so that faults can fall between and into them."""
        half, day = self._requests // 2, timedelta(days=1)
        batches = range(0, half, self._batch)
        first, second = visits(half, _START, day, seed=1), visits(half, _START + day, day, seed=2)
        return [
            *(partial(self._send, first) for _ in batches),
            self._close,
            *(
                step
                for number in range(len(batches))
                for step in (partial(self._send, second), partial(self._label, number, len(batches)))
            ),
            self._close,
        ]

    def _insist(self, call):
        deadline = time.monotonic() + 600
        while True:
            try:
                return call()
            except Unavailable:  # a 503 or no connection; any other error fails the run
                assert time.monotonic() < deadline, "The installation never recovered."
                self.retries += 1
                time.sleep(0.5)

    def _send(self, source):
        batch = [visit for _, visit in zip(range(self._batch), source, strict=False)]
        self._flawed |= {visit.request["request_id"] for visit in batch if visit.flaw}
        rows = [row for visit in batch for row in (visit.request, visit.feedback) if row]
        self._insist(lambda: self._ingest.post("/v1/imports/rows", rows))
        self.acknowledged.update(requests=len(batch), feedback=len(rows) - len(batch))

    def _close(self):
        self._insist(self._installation.api.settle)
        while not self._insist(lambda: self._ingest.post("/v1/imports/close"))["closed"]:
            pass
        self._insist(self._installation.api.settle)
        draws = self._rows("/v1/draws")
        self._draws = sorted(
            {(row["sample_id"], row["request_id"]) for row in draws if row["purpose"] == "estimate"}
        )

    def _label(self, part, parts):
        label = {"annotator": "script", "source": "simulated"}
        rows = [
            label | {"sample_id": sample, "label": "fail" if request in self._flawed else "pass"}
            for sample, request in self._draws[part::parts]
        ]
        if rows:
            self._insist(lambda: self._installation.api.post("/v1/labels", {"rows": rows}))
            self.acknowledged.update(labels=len(rows))

    def _rows(self, path):
        return self._insist(lambda: list(self._installation.api.rows(path)))

    def stored(self):
        """What a user can list afterwards. Lists, not sets, so that anything counted twice shows."""

        def listed(fields, path):
            return sorted(tuple(json.dumps(row[field]) for field in fields) for row in self._rows(path))

        requests = listed(("request_id", "started_at", "output_tokens", "feedback"), "/v1/requests")
        return {
            "requests": requests,
            "feedback": [row for row in requests if row[3] != "{}"],
            "draws": listed(
                ("sample_id", "purpose", "stratum", "inclusion_probability", "text"), "/v1/draws"
            ),
            "labels": listed(("sample_id", "label"), "/v1/labels"),
            "cases": listed(("sample_id",), "/v1/cases"),
            "alerts": listed(("window_start", "severity", "signal", "slice"), "/v1/drift/alerts"),
        }
