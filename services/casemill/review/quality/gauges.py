"""The quality estimate for Prometheus."""

from contextlib import suppress
from datetime import datetime, timedelta

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from casemill.lib.errors import CasemillError
from casemill.platform.stage import Context
from casemill.review.quality.rates import quality
from casemill_contracts.api.quality import QualityQuery, SliceQuality
from casemill_contracts.dimensions import VERSIONS

_EVERY = timedelta(minutes=1)
_QUERY = QualityQuery(days=7, by=VERSIONS, slices=10)


class QualityGauges(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rows: list[SliceQuality] = []
        self._due: datetime | None = None

    def collect(self) -> list[GaugeMetricFamily]:
        now = self._context.now()
        if self._due is None or now >= self._due:
            with suppress(CasemillError):  # the other metrics are most needed during an outage
                self._rows, self._due = quality(self._context, _QUERY), now + _EVERY
        rate = GaugeMetricFamily(
            "casemill_quality_pass_rate",
            "The weighted pass rate of the newest 7 days of frames, and its 95% interval.",
            labels=["slice", "bound"],
        )
        labels = GaugeMetricFamily(
            "casemill_quality_labels", "The labels behind that rate.", labels=["source"]
        )
        for row in self._rows:
            if row.estimate is not None:
                for bound, value in {"estimate": row.estimate, "low": row.low, "high": row.high}.items():
                    rate.add_metric([row.slice or "", bound], value)
            for source, count in row.sources.items() if row.slice is None else ():
                labels.add_metric([source], count)
        return [rate, labels]
