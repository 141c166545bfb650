"""Two days of sessions. On the second a new model takes half of them, and is slower, dearer and fails more."""

from datetime import UTC, datetime, timedelta

import numpy as np

from tests.support.rows import request_row
from tests.support.sampled_traffic import feedback

START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=2)
DEPLOY = START + timedelta(days=1)
TENANTS = ("acme", "birch", "cedar", "delta")


def sessions(count, seed=0):
    """A session keeps its model, tenant, plan and pace. Its length depends on its tenant."""
    rng, rows = np.random.default_rng(seed), []
    for session in range(count):
        began = START + timedelta(hours=47) * session / count
        new = began >= DEPLOY and (rng.random() < 0.5 or not any(row.model == "new" for row in rows[::-1]))
        tenant, pace = rng.integers(4), rng.lognormal(0, 0.3)
        shared = {
            "session_id": f"s{session}",
            "model": "new" if new else "old",
            "tenant": TENANTS[tenant],
            "language": rng.choice(("en", "de", "zh"), p=(0.7, 0.2, 0.1)),
            "prompt_version": rng.choice(("v1", "v2")),
            "attributes": {"plan": rng.choice(("free", "team")), "region": f"r{rng.integers(30)}"},
        }
        for turn in range(rng.geometric(0.5 / (1 + tenant))):
            failed, tokens = rng.random() < (0.2 if new else 0.01), int(rng.lognormal(6, 0.5))
            tools = (rng.choice(("search", "refund")),) * int(rng.integers(3))
            rows.append(
                request_row(
                    f"r{session}-{turn}",
                    **shared,
                    origin="import",
                    started_at=began + timedelta(seconds=turn),
                    latency_ms=100 if failed else (1600 if new else 1000) * pace * rng.lognormal(0, 0.3),
                    error="Timeout" if failed else None,
                    finish_reason="" if failed else "stop",
                    input_tokens=tokens,
                    output_tokens=0 if failed else tokens // 4,
                    cost_usd=None if failed or tenant == 3 else tokens * (3e-6 if new else 1e-6),
                    tools=tools,
                )
            )
    return rows


def ratings(rows):
    return feedback(rows[::7], value=1.0) + feedback(rows[3::21])
