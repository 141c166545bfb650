"""Questions about a few plainly different subjects."""

import json
import random
from datetime import UTC, datetime, timedelta

SUBJECTS = {
    "parcel": (
        "my parcel has not been delivered",
        "the courier lost my parcel delivery",
        "track my parcel delivery",
    ),
    "password": (
        "I forgot my login password",
        "reset the password of my login",
        "my login password is rejected",
    ),
    "invoice": ("send a copy of my tax invoice", "the tax on my invoice is wrong", "download my tax invoice"),
    "allergy": (
        "does this cake contain peanuts",
        "is the cake safe with a peanut allergy",
        "list the cake's allergens",
    ),
}
_AROUND = ("{}", "Hello, {}.", "{}, please", "So {} today", "Well, {}!", "{} again")
START = datetime(2026, 3, 2, tzinfo=UTC)


def asking(subject, count, *, prefix="", day=0, seed=0, **fields):
    """Native requests, each a session of its own, spread over a day. An id begins with its subject."""
    rng = random.Random(f"{subject}{seed}")
    return [
        {
            "request_id": f"{subject}-{prefix}{number}",
            "timestamp": (START + timedelta(days=day + number / count)).isoformat(),
            "messages": [
                {"role": "user", "content": rng.choice(_AROUND).format(rng.choice(SUBJECTS[subject]))},
                {"role": "assistant", "content": "Let me look."},
            ],
        }
        | fields
        for number in range(count)
    ]


def run_file(casemill, rows):
    file = casemill.settings.data_dir.parent / f"{rows[0]['request_id']}.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    printed = casemill.cli("run", file)
    assert printed.code == 0, printed.err
    return printed


def topics_by_subject(casemill):
    found = {}
    for row in casemill.cli("requests", "list", "--json").rows:
        found.setdefault(row["request_id"].partition("-")[0], set()).add(row["topic_id"])
    return found
