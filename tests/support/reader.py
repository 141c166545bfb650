"""Types the docs' commands into an installation, with the files and ids that they take a reader to have."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from casemill.demo import traffic
from tests.support.manual import PAGES, blocks

NOT_TYPED = {
    "make ": "make is what runs this test",
    "source ": "the command is already on the PATH",
    "export ": "it sets variables for another program",
    "docker ": "CI has no Docker engine",
    "casemill serve": "the test has started it",
    "casemill release ": "tests/release/gate/test_guide.py runs that guide whole",
}
_PARENTS = """
- {id: login, input: "How do I get into my own account?", forbidden: [{type: refusal}]}
- {id: reset-password, input: "Where can I choose another password?", forbidden: [{type: refusal}]}
"""


def write_traffic(path, count, seed):
    yesterday = datetime.now(UTC).replace(hour=12) - timedelta(days=1)
    _write_lines(path, [v.request for v in traffic.visits(count, yesterday, timedelta(minutes=1), seed)])


def _write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def _write_csv(path, *rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def _example(opening):
    return next(block for page in PAGES for block in blocks(page, "yaml") if block.startswith(opening))


class Reader:
    """Works in the current folder."""

    def __init__(self, installation, engine):
        self._installation, self._api = installation, installation.api
        for seed, name in enumerate(("traces.jsonl", "day.jsonl"), 10):
            write_traffic(name, 3, seed)
        for name in ("engine", "candidate", "production", "new"):
            Path(f"{name}.yaml").write_text(f"base_url: {engine.base_url}\nmodel: {name}\n")
        Path("guideline.txt").write_text("Pass an answer that is right and kind.")
        Path("policy.yaml").write_text(_example("# policy.yaml"))
        Path("support.yaml").write_text(re.sub(r"http://\S+", engine.base_url, _example("# support.yaml")))
        Path("cases.yaml").write_text(
            _example("- id: late-refund") + _example("- id: refund-time") + _PARENTS
        )
        _write_lines("train.jsonl", [{"text": "A recipe for barley soup, which no case is about."}])
        for name, export in (("observations", "observations_v2"), ("scores", "scores")):
            shutil.copy(Path(__file__).parent / f"exports/langfuse_{export}.jsonl.gz", f"{name}.jsonl.gz")
        shutil.copy(Path(__file__).parents[1] / "lib/harnesses/written/pytest.xml", "junit.xml")
        _write_csv("ratings.csv", ("request_id", "reward"), ("req-11-000000", 1))
        sample = self._first("/v1/draws", "sample_id")
        _write_csv("labels.csv", ("sample_id", "label", "annotator"), (sample, "pass", "ada"))
        results = [(case, config, True) for case in range(80) for config in ("v6", "v7")]
        _write_csv("results.csv", ("case_id", "config", "passed"), *results)

    def _first(self, path, field):
        return next(self._api.rows(path))[field]

    @cached_property
    def _topics(self):
        return [each["topic_id"] for each in self._api.get("/v1/topics")["topics"]]

    @cached_property
    def _disputed(self):
        turns = [{"role": role, "content": "Well."} for role in ("system", *("user", "assistant") * 3)]
        self._api.post("/v1/requests", {"request_id": "disputed", "messages": turns})
        self._api.settle()
        self._api.post("/v1/samples", {"request_ids": ["disputed"]})
        self._api.settle()
        sample = next(self._api.rows("/v1/requests", request_id="disputed"))["sample_id"]
        votes = {"ada": "pass", "li": "fail"}
        rows = [{"sample_id": sample, "annotator": name, "label": label} for name, label in votes.items()]
        self._api.post("/v1/labels", {"rows": rows})
        return sample

    def _filled_in(self, command):
        ids = {
            "ALERT_ID": lambda: self._first("/v1/drift/alerts", "alert_id"),
            "IMPORT_ID": lambda: self._first("/v1/imports/history", "import_id"),
            "MUTE_ID": lambda: self._first("/v1/drift/mutes", "mute_id"),
            "REQUEST_ID": lambda: self._first("/v1/draws", "request_id"),
            "RUN_ID": lambda: self._first("/v1/runs", "run_id"),
            "TOPIC_ID": lambda: self._topics[0],
            "OTHER_ID": lambda: self._topics[1],
            "TASK_ID": lambda: self._disputed,
            "SAMPLE_ID": lambda: self._first("/v1/draws", "sample_id"),
        }
        command = re.sub(rf"\b({'|'.join(ids)})\b", lambda name: ids[name[0]](), command)
        command = re.sub(
            r"^casemill replay \w+", r"\g<0> --limit 10", command
        )  # the demo has replayed whole sets
        return command.replace("http://127.0.0.1:4318", self._installation.console.url)

    def type(self, command):
        """Returns its exit code and what it printed."""
        command, url, token = (
            self._filled_in(command),
            self._installation.console.url,
            self._installation.token,
        )
        if command.startswith("casemill "):
            done = self._installation.cli(
                *shlex.split(command.replace("\\\n", ""), comments=True)[1:], stdin="y\n"
            )
            return done.code, done.out + done.err
        environment = os.environ | {"CASEMILL_URL": url, "CASEMILL_TOKEN": token, "TOKEN": token}
        script = f'curl() {{ command curl --fail-with-body --noproxy "*" "$@"; }}; {command}'
        done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr
