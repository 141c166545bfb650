"""A snapshot, and real runs on it that pass or fail as a test wishes."""

from contextlib import contextmanager

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from tests.support.cases import QUESTIONS, write_cases, written
from tests.support.replay import engine_file, replayed

ASKED = QUESTIONS[2]
POLICY = {"margin": 1, "min_pass_rate": 0.9}


def settings_in(folder):
    return Settings(data_dir=folder, curation={"embeddings": False})


def freeze(casemill, alias="main", question=ASKED):
    write_cases(casemill, written(alias, question))
    casemill.api.post("/v1/snapshots", {"alias": alias, "case_ids": [alias]})


@contextmanager
def judging():
    """Gives a function that replays a snapshot, and returns the report."""
    answers = []
    with scripted_engine(lambda request: answers[-1]) as engine:

        def judge(casemill, model="new", *, passes=True, snapshot="main"):
            answers.append("I am sorry." if passes else "No.")
            order = {"set": snapshot, "baseline": engine_file(engine), "policy": POLICY}
            run = replayed(casemill.api, engine_file(engine, model=model), **order)
            report = casemill.api.post("/v1/reports", {"run_id": run["run_id"]})
            assert report["verdict"] == ("PASS" if passes else "FAIL"), report["rules"]
            return report

        yield judge
