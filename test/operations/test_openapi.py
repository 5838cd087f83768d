"""docs/openapi.yaml against the source. support/api.py holds each answer to it as well."""

import re

import jsonschema
import pytest

from support.api import SPEC, flatten, resolve, validator
from support.broker import ROOT

ROUTE = re.compile(r'\{\s*"(GET|PUT|POST|PATCH|DELETE)",\s*(API )?"(/[^"]*)",\s*(ROLE_\w+)')


def routes_in_source():
    sources = [path for path in ROOT.glob("modules/*/*.c") if path.name != "dashboard.c"]
    return [
        (method, ("/api/v1" if is_api else "") + path, role)
        for source in sources
        for method, is_api, path, role in ROUTE.findall(source.read_text())
    ]


def test_the_file_has_exactly_the_routes_of_the_source():
    documented = {
        (method.upper(), re.sub(r"\{\w+\}", "*", path))
        for path, operations in SPEC["paths"].items()
        for method in operations
    }
    assert documented == {(method, path) for method, path, _ in routes_in_source()}


def test_every_change_needs_an_admin_and_every_view_a_reader():
    for method, path, role in routes_in_source():
        if path.startswith("/api/"):
            assert role == ("ROLE_READ" if method == "GET" else "ROLE_ADMIN"), path


def test_every_schema_and_parameter_is_well_formed():
    for schema in SPEC["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(flatten(schema))
    for path, operations in SPEC["paths"].items():
        for operation in operations.values():
            parameters = map(resolve, operation.get("parameters", []))
            in_path = [each["name"] for each in parameters if each["in"] == "path"]
            assert in_path == re.findall(r"\{(\w+)\}", path)


@pytest.mark.parametrize("change", [{"extra": 1}, {"waiting": "1"}, {"partition": None}])
def test_an_answer_that_strays_from_the_file_is_noticed(change):
    sound = {"topic": "t", "partition": 0, "waiting": 1, "unread": 0}
    assert validator("PartitionStatus").is_valid(sound)
    assert not validator("PartitionStatus").is_valid(sound | change)


def test_the_open_routes_answer_as_documented(api):
    assert api.get("/healthz", root="") == "ok\n"
    assert api.get("/readyz", root="") == "ready\n"
    assert "retryd_ready 1" in api.get("/metrics", root="")


def test_an_unknown_route_or_method_is_an_error_in_json(api):
    api.get("/nothing", expect=404)
    api.get("/demo", expect=404)
    api.call("DELETE", "/dead", expect=405)
    assert api.response.headers["Allow"] == "GET"


def test_every_route_refuses_an_unknown_parameter(api):
    for path, operations in SPEC["paths"].items():
        if path.startswith("/api/") and path != "/api/v1/demo":
            for method in operations:
                concrete = re.sub(r"\{\w+\}", "999999", path)
                answer = api.call(method.upper(), concrete, expect=400, root="", tpoic="x")
                assert "tpoic" in answer["error"], (method, path)
