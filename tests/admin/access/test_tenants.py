"""Tokens that are limited to tenants."""

import re

import pytest

from casemill.lib.errors import NotFound
from casemill.platform.web.auth import is_tenant_aware
from casemill_contracts.api.access import Role
from tests.support.otlp import chat, export, span
from tests.support.raw_api import Api
from tools.generate.reference import all_routes

# Names as awkward as real ones: with a quote, in Chinese, and one that is stored as a hash.
OURS = ("o'neil", "商店", "ada@example.org")


def record(request_id, tenant=None):
    messages = [{"role": "user", "content": f"About {request_id}"}, {"role": "assistant", "content": "Yes"}]
    return {"request_id": request_id, "tenant": tenant, "model": f"for-{request_id}", "messages": messages}


def limited(casemill, role, *tenants):
    options = (part for tenant in tenants for part in ("--tenant", tenant))
    return Api(casemill.client(casemill.cli("token", "create", role, "--role", role, *options).out.strip()))


@pytest.mark.trial
def test_a_reader_sees_its_tenants_on_every_route_and_nothing_of_others(casemill):
    rows = [record(f"own{n}", tenant) for n, tenant in enumerate(OURS)]
    casemill.api.post("/v1/imports/rows", [*rows, record("foreign1", "foreign"), record("foreign2")])
    casemill.api.post("/v1/imports/close")
    casemill.settle()
    samples = {row["request_id"]: row["sample_id"] for row in casemill.api.rows("/v1/draws")}
    assert len(samples) == 5
    their_lease = casemill.as_role("labeler", "other")
    curator = limited(casemill, "curator", *OURS)

    for path in "/v1/requests", "/v1/draws", "/v1/samples":
        assert {row["request_id"] for row in curator.rows(path)} == {"own0", "own1", "own2"}
    labelled = set()
    while lease := curator.post("/v1/leases")["lease"]:
        curator.post(f"/v1/leases/{lease['lease_id']}/label", {"label": "pass"})
        labelled.add(lease["sample_id"])
    assert labelled == {samples[row["request_id"]] for row in rows}
    lease_id = their_lease.post("/v1/leases")["lease"]["lease_id"]
    with pytest.raises(NotFound):
        curator.post(f"/v1/leases/{lease_id}/release")
    assert [(row["dimension"], row["requests"]) for row in curator.rows("/v1/quality")] == [("tenant", 1)] * 3
    assert "About own0" in curator.http.get(f"/samples/{samples['own0']}").text

    for route, guard in all_routes():
        if guard and Role.CURATOR in guard.roles and route.path not in ("/", "/signout"):
            for method in route.methods:
                reply = curator.http.request(method, re.sub(r"{.*?}", samples["foreign1"], route.path))
                assert (reply.status_code != 403) == is_tenant_aware(route.endpoint), route.path
                assert reply.status_code < 500, route.path
                assert not re.search(r"foreign\d", reply.text), route.path


def test_a_sender_writes_only_to_its_tenants(casemill):
    casemill.api.post("/v1/requests", record("theirs", "foreign"))
    casemill.api.post("/v1/traces", export(span(1, chat(tenant="foreign"))))
    sender = limited(casemill, "ingest", "acme")

    receipt = sender.post("/v1/requests", [record("unnamed"), record("forged", "foreign"), record("theirs")])
    assert (receipt["accepted"], len(receipt["rejected"]), len(receipt["conflicts"])) == (1, 1, 1)
    reply = sender.post("/v1/traces", export(span(2, chat(), start=5), span(3, chat(), trace="cd" * 16)))
    assert "1 refused because its trace is another tenant's" in reply["partialSuccess"]["errorMessage"]
    sender.post(
        "/v1/feedback", [{"request_id": id_, "type": "rating", "value": 0} for id_ in ("theirs", "unnamed")]
    )
    casemill.settle()

    assert {
        row["request_id"]: (row["tenant"], row["feedback"]) for row in casemill.api.rows("/v1/requests")
    } == {
        "theirs": ("foreign", {}),
        "ab" * 16: ("foreign", {}),
        "unnamed": ("acme", {"rating": 0}),
        "cd" * 16: ("acme", {}),
    }
    assert {
        row["request_id"]: row["feedback"] for row in limited(casemill, "viewer", "acme").rows("/v1/requests")
    } == {
        "unnamed": {"rating": 0},
        "cd" * 16: {},
    }


def test_the_limit_passes_to_a_session_and_an_admin_cannot_have_one(casemill):
    browser = casemill.client()
    link = casemill.cli("token", "link", "ada", "--role", "viewer", "--tenant", "acme").out.strip()
    browser.post(
        "/signin", data={"code": link.partition("code=")[2]}, headers={"Sec-Fetch-Site": "same-origin"}
    )
    assert "viewer for acme" in browser.get("/", follow_redirects=True).text
    assert browser.get("/drift").status_code == 403
    refused = casemill.cli("token", "create", "root", "--role", "admin", "--tenant", "acme")
    assert (refused.code, "cannot be limited" in refused.err) == (2, True)
