"""The examples under deploy/canary/, acted out as Argo Rollouts and Flagger would."""

import re
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.results import pairs
from tests.support.rows import request_row

EXAMPLES = Path(__file__).parents[3] / "deploy" / "canary"
WHY = {"reason": "A trial"}


def argo(casemill, release, token):
    """The phase of one measurement."""
    text = (EXAMPLES / "argo-rollouts.yaml").read_text()
    filled = text.replace("{{args.release}}", release).replace("{{args.token}}", token)
    [metric] = yaml.safe_load(filled)["spec"]["metrics"]
    # With any other limits, "continue" would pause the rollout at once, or in the end pass it.
    limits = [metric[key] for key in ("inconclusiveLimit", "consecutiveSuccessLimit", "failureLimit")]
    assert limits == [metric["count"], 1, 0]
    web = metric["provider"]["web"]
    reply = casemill.client().get(
        urlsplit(web["url"]).path, headers={e["key"]: e["value"] for e in web["headers"]}
    )
    if not reply.is_success:
        return "Error"
    assert web["jsonPath"] == "{$}"
    for condition, phase in ("failureCondition", "Failed"), ("successCondition", "Successful"):
        field, value = re.fullmatch(r'result\.(\w+) == "(\w+)"', metric[condition]).groups()
        if reply.json()[field] == value:
            return phase
    return "Inconclusive"


def flagger(casemill, release, token):
    """The kinds of webhook that pass."""
    text = Template((EXAMPLES / "flagger.yaml").read_text()).substitute(RELEASE=release, VIEWER_TOKEN=token)
    payload = {"name": "support", "namespace": "prod", "phase": "Progressing", "checksum": "85d557f47b"}
    passed = []
    for hook in yaml.safe_load(text)["spec"]["analysis"]["webhooks"]:
        url = urlsplit(hook["url"])
        reply = casemill.client().post(url.path, json=payload, auth=(url.username, url.password))
        assert reply.status_code < 500
        passed += [hook["type"]] * (reply.status_code <= 202)
    return passed


@pytest.mark.trial
def test_controllers_wait_promote_and_roll_back_and_the_record_shows_it(casemill):
    token = casemill.token_for("rollouts", "viewer")

    def acted(release, token=token):
        return argo(casemill, release, token), flagger(casemill, release, token)

    def judged(name, loss=0):
        rows = [row | {"config": name} if row["config"] == "new" else row for row in pairs(100, loss=loss)]
        policy = {"canary": {"margins": {"error": "3%"}}}
        body = {"results": rows, "baseline": "old", "candidate": name, "policy": policy}
        return casemill.api.post("/v1/reports", body)["report_hash"]

    def start(name):
        report = judged(name)
        casemill.api.post("/v1/releases", {"name": name, "report": report, "model": name, **WHY})
        casemill.api.post(f"/v1/releases/{name}/moves", {"state": "staged", **WHY})
        assert acted(name) == waiting
        casemill.api.post(f"/v1/releases/{name}/moves", {"state": "canary", **WHY})

    def serve(model, sessions, errors=0, tenants=2):
        at = casemill.clock()
        casemill.commit(
            request_row(
                f"{model}-{at}-{n}",
                model=model,
                tenant=f"t{n % tenants}",
                started_at=at,
                latency_ms=500 + n % 100,
                error="Timeout" if n < errors else None,
            )
            for n in range(sessions)
        )

    waiting = "Inconclusive", []
    start("v1")
    assert acted("v1") == waiting
    assert {row["verdict"] for row in casemill.cli("release", "canary", "v1", "--json").rows} == {"continue"}
    serve("v0", 400, errors=1)
    serve("v1", 400, errors=1)
    assert acted("v1") == ("Successful", ["confirm-promotion"])
    assert acted("v1", "cm_" + "x" * 43) == acted("v9") == ("Error", [])
    assert casemill.client().get("/v1/releases", auth=("casemill", token)).status_code == 401
    printed = casemill.cli("release", "canary", "v1", "--share", "10%").out
    assert ("3 points: within" in printed, "should have 10.0%" in printed) == (True, True)
    doubtful = {"state": "canary", "report": judged("v1", loss=2), "override": "1h", **WHY}
    casemill.api.post("/v1/releases/v1/moves", doubtful)
    casemill.clock.advance(hours=2)
    assert "within every margin, but the report's" in casemill.api.get("/v1/releases/v1/verdict")["reason"]
    casemill.api.post("/v1/releases/v1/moves", {"state": "canary", "report": judged("v1"), **WHY})
    casemill.api.post("/v1/releases/v1/moves", {"state": "production", **WHY})
    assert acted("v1") == waiting  # a manifest that still names it must not promote the next one

    start("v2")
    serve("v1", 400)
    serve("v2", 400, tenants=1)
    assert acted("v2") == waiting
    assert "does not look random: tenant=t" in casemill.http.get("/releases/v2").text
    serve("v2", 200, errors=100)
    assert acted("v2") == ("Failed", ["rollback"])
    casemill.api.post("/v1/releases/v2/rollback", WHY)
    assert acted("v2") == ("Failed", ["rollback"])

    record = casemill.cli("release", "predictions", "--json")
    assert [(row["release"], row["verdict"]) for row in record.rows] == [
        ("v2", "roll_back"),
        ("v1", "promote"),
    ]
    assert "1 of 2 were fit to promote" in record.err
    assert "1 of 2 were fit to promote" in casemill.http.get("/release-predictions").text
