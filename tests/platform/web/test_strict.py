"""Nothing that a caller sends is passed over, and nobody can make the server parse more than it allows."""

import re

import pytest
from fastapi.dependencies.utils import get_flat_params
from pydantic import BaseModel, ValidationError

from casemill.platform.web.parameters import ANY_QUERY, takes_many
from tools.generate.reference import all_routes


def test_every_route_refuses_a_parameter_that_it_does_not_have(casemill):
    routes = [route for route, guard in all_routes() if guard and route.path not in ANY_QUERY]
    for route in routes:
        reply = casemill.http.request(
            min(route.methods), re.sub(r"{.*?}", "x", route.path), params={"sesion": "x"}
        )
        assert (reply.status_code, "no parameter" in reply.text) == (400, True), route.path
    assert len(routes) > 100


def test_a_filter_of_one_value_is_not_given_two(casemill):
    assert "takes one value" in casemill.http.get("/v1/requests?model=a&model=b").json()["error"]
    assert casemill.http.get("/v1/quality?by=model&by=tool").is_success


def test_every_parameter_of_many_values_is_known_to_be_one():
    for route, _ in all_routes():
        for field in get_flat_params(route.dependant):
            annotation = field.field_info.annotation
            assert takes_many(annotation) == bool(re.search(r"(list|tuple|set)\[", str(annotation))), (
                field.name
            )


def test_every_body_refuses_a_field_that_it_does_not_have():
    bodies = {each.field_info.annotation for route, _ in all_routes() for each in route.dependant.body_params}
    models = [each for each in bodies if isinstance(each, type) and issubclass(each, BaseModel)]
    assert len(models) > 15
    # A form with numbered rows cannot list its fields, so it is asked.
    for model in (each for each in models if each.model_config.get("extra") != "forbid"):
        with pytest.raises(ValidationError, match="colour"):
            model.model_validate({"colour": "red"})


def test_a_large_body_is_read_only_from_who_may_send_it_and_within_limits(casemill):
    body = {"content": b"[" + b"{}," * 5_000_000 + b"{}]", "headers": {"Content-Type": "application/json"}}
    senders = casemill.client(), casemill.client(casemill.token_for("app", "ingest")), casemill.http
    assert [each.post("/v1/reports", **body).status_code for each in senders] == [401, 403, 413]
