"""The fast path as it is deployed: the time to a page in real time, and what a tick and an import cost."""

import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Tick
from casemill.traffic.drift.fast.running.imported import ImportRun
from casemill.traffic.drift.imports import traffic_of
from casemill.traffic.drift.tables.series import ImportPlan, Series
from casemill_contracts.events.traffic import ImportClosed
from tests.bench.bench_drift import line
from tests.support.clickhouse import Front
from tests.support.deployment import Embedded, OnKafka
from tests.support.harness import running
from tests.support.kafka import Broker
from tests.support.tools import Certificate

TENANTS = ("acme", "birch", "cedar", "delta")
CALM_SECONDS, LONGEST_SECONDS = 300, 420
STORED = 1_000_000


def second_of_traffic(rng, second, errors):
    """Ten requests. A session has about five, over half a minute."""
    now = datetime.now(UTC)
    for n in range(10):
        tenant, latency = rng.choice(TENANTS), rng.lognormvariate(6.5, 0.5)
        yield {
            "request_id": f"r{second}-{n}",
            "timestamp": (now - timedelta(milliseconds=latency + 100 * n)).isoformat(),
            "session_id": f"{tenant}-{second // 30}-{rng.randrange(15)}",
            "tenant": tenant,
            "latency_ms": latency,
            "error": "Timeout" if rng.random() < (errors if tenant == "acme" else 0.01) else None,
        }


def trial(name, installation, fault=lambda: None):
    """Five minutes of calm, one tenant at 50% errors until it pages, and calm until that resolves."""
    rng, ingest, began = random.Random(0), installation.client(installation.ingest), time.monotonic()
    paged = alerts = None
    for second in range(CALM_SECONDS + 2 * LONGEST_SECONDS):
        time.sleep(max(began + second - time.monotonic(), 0))
        failing = second >= CALM_SECONDS and not paged
        ingest.post("/v1/requests", list(second_of_traffic(rng, second, 0.5 if failing else 0.01)))
        if second == CALM_SECONDS + 45:
            fault()
        if second >= CALM_SECONDS and second % 2:
            alerts = list(installation.api.rows("/v1/drift/alerts"))
            if alerts and not paged:
                paged = time.monotonic()
                line(
                    f"{name}: paged after",
                    f"{paged - began - CALM_SECONDS:.0f} s, {alerts[0]['slice']}",
                    "180 s",
                )
            if alerts and all(each["state"] == "resolved" for each in alerts):
                break
    states = [[change["state"] for change in each["history"]] for each in alerts]
    line("  resolved after its end", f"{time.monotonic() - (paged or began):.0f} s; {states}")


def embedded(folder):
    with Embedded(folder / "embedded") as installation:
        trial("casemill serve", installation)


def on_kafka(folder):
    with ExitStack() as stack:
        (folder / "kafka").mkdir()
        broker, clickhouse = Broker(folder / "kafka", Certificate(folder)), Front(folder / "clickhouse")
        for server in (broker, clickhouse):
            server.start()
            stack.callback(server.kill)
        installation = OnKafka(folder / "services", broker, clickhouse.url)
        wanted = ("console", "ingest", "redaction", "assembly", "drift")
        installation.processes = {name: installation.processes[name] for name in wanted}
        stack.enter_context(installation)
        leader, other = installation.processes["drift"], installation.worker("drift", "drift-2")

        def replace_the_leader():
            leader.kill()
            other.start()
            stack.callback(other.kill)

        trial("On Kafka, the leader killed 45 s in", installation, replace_the_leader)


def _fill(store, origin, end):
    """Ten requests a second, in four tenants, two models and three tools."""
    store.execute(
        f"""INSERT INTO requests (trace_key, version, app, origin, started_at, arrived_at, session_id, tenant, model,
            tools, latency_ms, cost_usd, error)
        WITH intDiv(number, 300) * 60 + cityHash64(number) % 60 AS session, cityHash64(number, 1) % 1000 AS luck
        SELECT hex(sipHash128(number, '{origin}')), 1, 'shop', '{origin}',
            subtractMilliseconds({{end:DateTime64(6, 'UTC')}}, 100 * ({STORED} - number)) AS at,
            {"addSeconds(at, 2)" if origin == "live" else "now64(6)"}, toString(session), 't' || toString(session % 4),
            'm' || toString(cityHash64(session) % 2), ['tool' || toString(luck % 3)], 500 + luck, 0.001 + luck / 1e6,
            if(cityHash64(number, 2) % 100 = 0, 'Timeout', NULL)
        FROM numbers({STORED})""",
        end=end,
    )


def _cpu(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def costs(folder):
    """The engine runs in this process, so its CPU time counts."""
    with running(Settings(data_dir=folder / "costs")) as casemill:
        (step,) = (each for each in casemill.application.stages if each.name == "drift.fast")
        start = datetime.now(UTC) - timedelta(minutes=20)

        def ticks(first, last):
            moments = [start + timedelta(seconds=seconds) for seconds in range(first, last, 2)]
            return [
                _cpu(lambda at=at: casemill.application.runner.tick(step, Tick(at, at))) for at in moments
            ]

        def report(name, spent):
            looks = sorted(spent)[-len(spent) // 10 :]
            line(
                name,
                f"{1000 * statistics.median(looks):.0f} ms a look; {sum(spent) / len(spent) / 2:.2%} of a core",
            )

        report("CPU of the fast path, idle", ticks(0, 300))
        _fill(casemill.store, "live", start + timedelta(minutes=20))
        line(f"  warming up on {STORED:,} stored requests", f"{sum(ticks(320, 322)):.1f} s")
        report("  then, at 10 requests a second", ticks(340, 940))

        _fill(casemill.store, "import", start)
        whole = _cpu(lambda: casemill.commit(events=[ImportClosed(closed_at=casemill.clock())]))
        line(f"Judging an import of {STORED:,} requests: both paths", f"{whole:.1f} s of CPU")
        (plan,) = casemill.store.where(ImportPlan)
        series = Series(series="again", origin="import", window_seconds=plan.window_seconds, written_at=start)
        line(
            "  the fast path alone",
            f"{_cpu(lambda: ImportRun(casemill.context, series, traffic_of(plan))):.1f} s",
        )


def main(data):
    with tempfile.TemporaryDirectory() as folder:
        for measure in (costs, embedded, on_kafka):
            measure(Path(folder))
