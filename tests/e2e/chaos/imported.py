"""Two imports and the first one's labels. They need no clock, so a calm installation must make the same of them."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

from casemill.demo.shop import APP
from casemill.demo.traffic import visits

_BATCH = 100
_START = datetime(2090, 3, 4, tzinfo=UTC)
"""Before format 1's import, whose wide windows a later one would continue."""


class Imports:
    def __init__(self, site, requests, window):
        self._site, self.requests, self._span = site, requests, timedelta(seconds=24 * window)
        self._flawed, self._draws = set(), []
        self.labels = 0

    def run(self, seconds=0):
        """Spread over that time, so that faults fall between and into its steps."""
        half, span = self.requests // 2, self._span
        batches = range(-(-half // _BATCH))
        first, second = visits(half, _START, span, seed=1), visits(half, _START + span, span, seed=2)
        steps = [*(partial(self._send, first) for _ in batches), self._close]
        for number in batches:
            steps += [partial(self._send, second), partial(self._label, number, len(batches))]
        for step in (*steps, self._close):
            step()
            self._site.sleep(seconds / len(steps))

    def _send(self, source):
        batch = list(islice(source, _BATCH))
        self._flawed |= {visit.request["request_id"] for visit in batch if visit.failed}
        for visit in batch:  # format 1 erased a customer, whose number may come up here
            visit.request["user_id"] = f"imported-{visit.request['user_id']}"
        self._site.send(
            "/v1/imports/rows", [row for visit in batch for row in (visit.request, visit.feedback) if row]
        )

    def _close(self):
        site = self._site
        site.settle()
        site.until(lambda: site.send("/v1/imports/close")["closed"], "the import to close")
        site.settle()
        draws = (row for row in site.rows("/v1/draws") if row["app"] == APP and row["purpose"] == "estimate")
        self._draws = sorted({(row["sample_id"], row["request_id"]) for row in draws})

    def _label(self, part, parts):
        label = {"annotator": "script", "source": "simulated"}
        rows = [
            label | {"sample_id": sample, "label": "fail" if request in self._flawed else "pass"}
            for sample, request in self._draws[part::parts]
        ]
        if rows:
            self._site.call("POST", "/v1/labels", {"rows": rows})
            self.labels += len(rows)

    def stored(self):
        """What a user can list afterwards. Lists, not sets, so that anything counted twice shows."""
        rows = self._site.rows
        requests = rows("/v1/requests", app=APP)
        samples = {row["sample_id"] for row in requests}

        def listed(fields, found):
            return sorted(tuple(json.dumps(row[field]) for field in fields.split()) for row in found)

        def ours(path):
            return (row for row in rows(path) if row["sample_id"] in samples)

        alerts = (row for row in rows("/v1/drift/alerts") if row["origin"] == "import")
        return {
            "requests": listed("request_id started_at output_tokens feedback", requests),
            "draws": listed("sample_id purpose stratum inclusion_probability text", ours("/v1/draws")),
            "labels": listed("sample_id label", ours("/v1/labels")),
            "cases": listed("sample_id", ours("/v1/cases")),
            "alerts": listed("window_start severity signal slice", alerts),
        }
