"""The API and the command line as a user calls them. Every answer is held to docs/openapi.yaml."""

import base64
import functools
import http.client
import json
import os
import re
import subprocess
import urllib.parse

import jsonschema
import yaml

from support.broker import ROOT
from support.waiting import wait_for

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())


def resolve(node):
    if "$ref" not in node:
        return node
    return resolve(functools.reduce(dict.get, node["$ref"].split("/")[1:], SPEC))


def flatten(schema):
    """A schema without references, and closed: an answer may have no member that it lacks."""
    schema = dict(resolve(schema))
    if "items" in schema:
        schema["items"] = flatten(schema["items"])
    if "oneOf" in schema:
        schema["oneOf"] = [flatten(choice) for choice in schema["oneOf"]]
    if schema.get("type") == "object" and not schema.get("additionalProperties"):
        properties = {name: flatten(part) for name, part in schema.get("properties", {}).items()}
        required = list(schema.get("required", []))
        for base in map(flatten, schema.pop("allOf", [])):
            properties |= base["properties"]
            required += base["required"]
        schema |= {"properties": properties, "required": required, "additionalProperties": False}
    return schema


@functools.cache
def validator(name):
    return jsonschema.Draft202012Validator(flatten(SPEC["components"]["schemas"][name]))


def name_of(schema):
    return schema["$ref"].rpartition("/")[2]


def find_operation(method, path):
    for template, operations in SPEC["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            return operations.get(method.lower())
    return None


def check_request(operation, query, body):
    """What the API accepts must be in the file."""
    parameters = {resolve(parameter)["name"] for parameter in operation.get("parameters", [])}
    assert set(query) <= parameters, f"{set(query) - parameters} is accepted but not documented"
    if body:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        validator(name_of(schema)).validate(body)


def check_response(operation, response, data):
    """Returns the answer, parsed."""
    responses = operation["responses"] if operation else {}
    error = SPEC["components"]["responses"]["Error"]
    if str(response.status) in responses:
        described = resolve(responses[str(response.status)])
    elif operation:
        assert "default" in responses, f"{response.status} is not documented"
        assert re.search(rf"\b{response.status}\b", error["description"]), "it is not documented"
        described = error
    else:
        assert response.status >= 400, "the route answers but is not documented"
        described = error

    media = response.headers.get_content_type()
    schema = described["content"][media]["schema"]
    if media == "text/plain":
        return data.decode()
    is_stream = media == "application/x-ndjson"
    answers = [json.loads(line) for line in (data.splitlines() if is_stream else [data])]
    for answer in answers:
        validator(name_of(schema)).validate(answer)
    return answers if is_stream else answers[0]


def to_bytes(value):
    """What the API's Bytes stand for."""
    if value is None:
        return None
    return value["text"].encode() if "text" in value else base64.b64decode(value["base64"])


def from_bytes(data):
    return None if data is None else {"base64": base64.b64encode(data).decode()}


class Api:
    """Paths are below /api/v1. A call fails unless its status is `expect`; None takes any."""

    def __init__(self, daemon, token=None):
        self.daemon = daemon
        self.token = token
        self.response = None

    def call(self, method, path, body=None, expect=200, headers=None, root="/api/v1", **query):
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            sent["Content-Type"] = "application/json"
        address = self.daemon.url.removeprefix("http://")
        connection = http.client.HTTPConnection(address, timeout=120)
        try:
            connection.request(
                method,
                root + path + ("?" + urllib.parse.urlencode(query, doseq=True) if query else ""),
                json.dumps(body) if isinstance(body, dict) else body,
                sent | (headers or {}),
            )
            self.response = connection.getresponse()
            data = self.response.read()
        finally:
            connection.close()

        status = self.response.status
        assert expect in (None, status), f"{method} {path}: {status} {data[:500]}"
        operation = find_operation(method, root + path)
        answer = check_response(operation, self.response, data)
        if status < 300:
            check_request(operation, query, body)
        return answer

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def edit(self, id, expect=200, **changes):
        return self.call("PATCH", "/dead/record", changes, expect, id=id)

    def items(self, path, limit=1000, **query):
        """Every item of a list, page after page."""
        found = []
        while True:
            page = self.get(path, limit=limit, **query)
            assert len(page["items"]) <= limit
            found += page["items"]
            if page["next_cursor"] is None:
                return found
            query["cursor"] = page["next_cursor"]

    def ids(self, path, **query):
        return [item["id"] for item in self.items(path, **query)]

    def count_dead(self, **query):
        return self.get("/dead/groups", limit=1, **query)["total"]

    def wait_for_dead(self, count, timeout_s=60, **query):
        def counted(**query):
            """An instance that has just started refuses until it has read them."""
            answer = self.get("/dead/groups", expect=None, limit=1, **query)
            assert self.response.status in (200, 503), answer
            return answer.get("total", -1)

        wait_for(lambda: counted(**query) == count, f"{count} dead letters", timeout_s, counted)

    def wait_for_pending(self, count, **query):
        wait_for(lambda: len(self.ids("/pending", **query)) == count, f"{count} waiting records")

    def start_job(self, action, **order):
        return self.post("/jobs", {"action": action} | order, expect=202)

    def job(self, job):
        return self.get(f"/jobs/{job['id']}")

    def finish(self, job):
        wait_for(
            lambda: self.job(job)["finished_at_ms"],
            f"job {job['id']} to end",
            progress=lambda: self.job(job)["done"],
        )
        return self.job(job)

    def run_job(self, action, **order):
        return self.finish(self.start_job(action, **order))


class Cli:
    """Runs the commands against one daemon. A run fails unless its exit status is `expect`."""

    def __init__(self, daemon):
        self.binary = daemon.binary
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("RETRYD_")
        } | {"RETRYD_URL": daemon.url, "G_SLICE": "always-malloc"}

    def __call__(self, *arguments, expect=0, input=b"", environment=None):
        """Returns the finished process, with `out` and `err` as text."""
        done = subprocess.run(
            [self.binary, *arguments],
            input=input,
            capture_output=True,
            env=self.environment | (environment or {}),
            timeout=300,
        )
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
        assert "Sanitizer" not in done.err, done.err
        assert "runtime error" not in done.err, done.err
        assert done.returncode == expect, done.out[-2000:] + done.err
        return done

    def json(self, schema, *arguments, **options):
        """The lines that --json prints, each of which must have the named schema."""
        lines = list(map(json.loads, self(*arguments, "--json", **options).stdout.splitlines()))
        for line in lines:
            validator(schema).validate(line)
        return lines

    def start(self, *arguments, **options):
        return subprocess.Popen([self.binary, *arguments], env=self.environment, **options)
