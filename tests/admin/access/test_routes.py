"""Walks every route with every role."""

import re

import pytest

from casemill_contracts.api.access import Role
from tools.generate.reference import all_routes

OPEN = {"/signin", "/healthz", "/readyz", "/metrics"}


def test_only_signing_in_and_health_need_no_token():
    assert {route.path for route, guard in all_routes() if guard is None} == OPEN


@pytest.mark.trial
def test_every_route_admits_its_roles_and_no_others(casemill):
    clients = {role: casemill.client(casemill.token_for(role, role)) for role in Role} | {
        None: casemill.client()
    }
    wrong = []
    for route, guard in all_routes():
        if guard is None or route.path in ("/", "/signout"):
            continue
        path = re.sub(r"{.*?}", "unknown", route.path)
        for method in route.methods:
            for role, client in clients.items():
                reply = client.request(method, path)
                signing_in = reply.headers.get("location", "").startswith("/signin")
                refused = reply.status_code in (401, 403) or signing_in
                if refused == (role is Role.ADMIN or role in guard.roles) or reply.status_code == 500:
                    wrong.append((method, route.path, role, reply.status_code))
    assert not wrong
