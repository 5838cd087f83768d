"""Tokens that are limited to some topics and groups or to no payloads, and a sign-in proxy.

Each route of openapi.yaml is called with each value below for each of its parameters. A route with
a new parameter or body fails these tests until it has values here, and so does one that no call
gets through to. test_openapi.py holds that file to the source.
"""

import base64
import http.client
import itertools
import json
import re
import uuid
import zlib
from types import SimpleNamespace

import pytest
import retry_pb2

from operations.letters import HOUR_MS, bury, delay, letter, now_ms, wrapper
from support.api import SPEC, Api, Cli, name_of, resolve
from support.daemon import Daemon
from support.records import create_topic, header, read
from support.waiting import wait_for

ADMIN, TEAM, OWNER, BLIND = (
    f"{who}-token-0123456789" for who in ("admin", "team", "owner", "blind")
)
SECRET = "s3cret-payload"
ROUTES = [
    (method.upper(), path, operation)
    for path, operations in SPEC["paths"].items()
    for method, operation in operations.items()
]
NOT_FOR_TEAMS = {"getMetrics", "getErasure", "startErasure"}
NEED_PAYLOADS = {"editDead", "undoEdit", "exportDead", "importDead"}


def plant(api, topic, group, tag):
    """Something of every kind, for one topic and group. It is paused, so that it stays."""
    api.call("PUT", f"/pauses/{topic}", group=group)
    payload = {"key": SECRET.encode(), "value": SECRET.encode(), "group": group}
    payload |= {"headers": [(b"card", SECRET.encode())], "error": (f"{tag}Error", f"no {tag}")}

    def fields(kind):
        return payload | {"id": f"{tag}-{kind}", "request_id": f"{tag}-request"}

    bury(
        api, [letter(topic, n, **fields(kind)) for n, kind in enumerate(["dead", "edited", "gone"])]
    )
    api.edit(f"{tag}-edited", value=SECRET + "!")
    api.run_job("discard", filter={"id": f"{tag}-gone"})
    outage = retry_pb2.Outage(dependency=tag, since_ms=now_ms(), failures=1, patience_ms=HOUR_MS)
    order = retry_pb2.Order(key_hash=7, epoch=zlib.crc32(tag.encode()), offset=5, after=4)
    held = {"waiting": {}, "gated": {"outage": outage}, "follower": {"order": order}}
    delay(api, [wrapper(topic, 5, delay_ms=HOUR_MS, **fields(k), **v) for k, v in held.items()])
    job = api.start_job("replay", filter={"topic": topic, "group": group, "text": SECRET})
    [line] = api.get("/dead/export", id=f"{tag}-dead")
    [key] = wait_for(lambda: api.get("/blocked", topic=topic, group=group)["items"], "its key")
    return SimpleNamespace(tag=tag, topic=topic, group=group, line=line, job=job, key=key["id"])


@pytest.fixture
def world(brokers, name, tmp_path, own):
    """Ours, and two others: one differs by its topic, and one by its group."""
    topic, other = create_topic(brokers, f"{name}-pay"), create_topic(brokers, f"{name}-theirs")
    adopted = create_topic(brokers, f"{name}-theirs-dlt")
    (tmp_path / "tokens").write_text(
        f"admin {ADMIN} root\n"
        f"admin {TEAM} our team Topics = x, {name}-pay* groups=bill* # since May\n"
        f"admin {OWNER} topics={name}-pay\n"
        f"admin {BLIND} payloads=No\n"
    )
    settings = {"http": {"token_file": tmp_path / "tokens"}, "adopt:old": {"topics": adopted}}
    api = Api(own(settings).daemon, ADMIN)
    api.call("PUT", f"/pauses/{other}")
    for each in (topic, other):
        api.call("PUT", f"/rates/{each}", {"rate": "500/s"})
    teams = [
        (topic, "billing", "ours"),
        (other, "billing", "theirs1"),
        (topic, "theirs", "theirs2"),
    ]
    return api, [plant(api, *team) for team in teams]


def filter_values(teams):
    return {
        "id": [f"{t.tag}-{kind}" for t in teams for kind in ("dead", "edited", "gone", "waiting")],
        "ref": [t.line["ref"] for t in teams],
        "cause": [t.line["cause"] for t in teams],
        "group": [t.group for t in teams],
        "request_id": [f"{t.tag}-request" for t in teams],
        "error": [t.tag for t in teams],
        "dependency": [t.tag for t in teams],
        **{name: [t.topic for t in teams] for name in ("topic", "source", "target")},
        **{name: [SECRET] for name in ("key", "text")},
        **{"reason": ["exhausted"], "since": ["1h"], "until": ["1ms"], "order": ["oldest"]},
        **{"limit": ["1"], "wait": ["1ms"], "seen": [], "cursor": []},
        **{"raw": ["true"], "decoded": ["false"]},
    }


def bodies(operation, teams):
    if "requestBody" not in operation:
        return [None]
    values = filter_values(teams)

    def selections(schema):
        names = [
            n for n, p in SPEC["components"]["schemas"][schema]["properties"].items() if n in values
        ]
        filters = [{"filter": {name: value}} for name in names for value in values[name]]
        return [each | {"dry_run": True} for each in filters] + [
            *({"filter": {"id": id}} for id in values["id"] if "theirs" in id),
            *({"filter": {"topic": t.topic, "group": t.group}} for t in teams[1:]),
            {"filter": {"within_topics": "*"}},
            {"all": True},
        ]

    def changed(team):
        return team.line | {"original": team.line["original"] | {"value": "imported"}}

    return {
        "PendingOrder": lambda: selections("PendingFilter"),
        "OriginalsOrder": lambda: selections("DeadFilter"),
        "JobOrder": lambda: [
            {"action": "replay", "all": True, "target": teams[1].topic},
            *({"action": "discard"} | each for each in selections("DeadFilter")),
        ],
        "EditOrder": lambda: [{"value": "edited"}, {"target": teams[1].topic}],
        "ImportOrder": lambda: [
            {"records": [changed(t) for t in teams] + [{"ref": t.line["ref"]} for t in teams]},
            {"records": [teams[0].line | {"target": teams[1].topic}]},
            {"records": [changed(t) for t in teams], "restore": True},
        ],
        "ProbeOrder": lambda: [{}, *({"dependency": t.tag} for t in teams)],
        "RateOrder": lambda: [{"rate": "1/s"}],
        "ErasureOrder": lambda: [{"dry_run": True}],
        "DemoControls": lambda: [{}],
    }[name_of(operation["requestBody"]["content"]["application/json"]["schema"])]()


def calls(path, operation, teams):
    arguments = {
        "pauses": [t.topic for t in teams],
        "rates": [t.topic for t in teams],
        "jobs": [t.job["id"] for t in teams],
        "blocked": [t.key for t in teams],
    }
    paths = [path]
    if "{" in path:
        paths = [re.sub(r"\{\w+\}", str(each), path) for each in arguments[path.split("/")[3]]]
    names = [p["name"] for p in map(resolve, operation.get("parameters", [])) if p["in"] == "query"]
    queries = [{}] + [{name: value} for name in names for value in filter_values(teams)[name]]
    return itertools.product(paths, queries, bodies(operation, teams))


def walk_routes(api, teams):
    """Yields the operation, the call, the status and the answer. What takes all comes last."""

    def turn(route):
        method, path, _ = route
        return (
            method != "GET",
            method == "DELETE" and "{" in path,
            path.endswith(("/jobs", "pending/cancel")),
        )

    for method, template, operation in sorted(ROUTES, key=turn):
        for path, query, body in calls(template, operation, teams):
            answer = api.call(method, path, body, expect=None, root="", **query)
            yield operation["operationId"], (path, query, body), api.response.status, answer


def others_state(api):
    jobs = [job for job in api.get("/jobs")["items"] if job["by"] == "root"]
    rows = [
        *api.get("/dead/export"),
        *api.items("/pending"),
        *api.get("/pauses")["items"],
        *api.get("/rates")["items"],
    ]
    return [row for row in rows if "theirs" in json.dumps(row)], [
        (job["id"], job["state"]) for job in jobs if "theirs" in json.dumps(job["filter"])
    ]


def without_echoes(answer, call):
    """The answer as text, but for what the caller has itself just said."""
    if isinstance(answer, dict) and answer.get("by") == "our team":
        answer = answer | {"filter": None}
    text = json.dumps(answer)
    if isinstance(answer, dict) and answer.keys() == {"error"}:
        text = re.sub(
            "|".join(re.findall(r"[\w-]*theirs[\w-]*", json.dumps(call))) or "$", "", text
        )
    return text


def test_a_teams_token_sees_and_changes_its_own_and_nothing_else(world, brokers):
    admin, teams = world
    ours, team = teams[0], Api(admin.daemon, TEAM)
    assert team.get("/session")["name"] == "our team"
    status = team.get("/status")
    assert [status["totals"][name] for name in ("waiting", "received", "dead_letters")] == [3, 3, 2]
    assert sum(tier["waiting"] for tier in status["tiers"]) == 3
    assert team.get("/dead/groups")["total"] == 2
    upcoming, everyones = (api.get("/pending/upcoming") for api in (team, admin))
    assert sum(upcoming["counts"]) + upcoming["later"] == 3
    assert sum(everyones["counts"]) + everyones["later"] == 9
    assert team.get("/jobs")["items"] == []
    assert team.post("/jobs", {"action": "discard", "all": True, "dry_run": True})["matched"] == 2
    assert team.post("/pending/cancel", {"all": True, "dry_run": True})["matched"] == 3
    assert [outage["dependency"] for outage in team.get("/outages")["items"]] == ["ours"]
    assert [key["id"] for key in team.get("/blocked")["items"]] == [ours.key]
    assert "theirs" not in Cli(admin.daemon)("status", environment={"RETRYD_TOKEN": TEAM}).out
    team.call("PATCH", "/dead/record", {"value": "x"}, expect=400)
    Api(admin.daemon).get("/metrics", root="", expect=401)
    admin.get("/metrics", root="")

    before, statuses = others_state(admin), {}
    for operation, call, status, answer in walk_routes(team, teams):
        statuses.setdefault(operation, set()).add(status)
        assert "theirs" not in without_echoes(answer, call).lower(), (operation, call)
        if "theirs" in json.dumps(call[2]) and status == 200 and "matched" in answer:
            assert (answer["matched"], "root" in json.dumps(answer)) == (0, False), call
        if any(str(id) in call[0].split("/") for t in teams[1:] for id in (t.key, t.job["id"])):
            assert status in (400, 404), call
        if status == 202:
            team.finish(answer)
    assert others_state(admin) == before
    assert admin.get("/dead", topic=ours.topic, group="billing")["items"] == []
    assert read(brokers, teams[1].topic) == []
    refused = {operation for operation, found in statuses.items() if found == {403}}
    assert refused == NOT_FOR_TEAMS | {"setRate", "liftRate"}
    unserved = {operation for operation, found in statuses.items() if min(found) >= 300} - refused
    assert unserved == {"getDemo", "changeDemo", "getJob", "cancelJob", "releaseBlockedKey"}
    assert statuses["getJob"] == statuses["cancelJob"] == {404}
    assert statuses["releaseBlockedKey"] == {404, 409}

    # A rate is for all groups, so it takes a token that is limited by topic alone.
    owner = Api(admin.daemon, OWNER)
    for each, expect in ((teams[1].topic, 403), (ours.topic, 200)):
        owner.call("PUT", f"/rates/{each}", {"rate": "1/s"}, expect)
        owner.call("DELETE", f"/rates/{each}", expect=expect)
    assert owner.get("/rates")["items"] == []
    assert others_state(admin) == before

    # A target that someone else gave it is no way out. Its group's own topic is its own.
    own_topic = create_topic(brokers, f"{ours.topic}.billing.retry")
    targets = {"out": teams[1].topic, "own": own_topic}
    bury(admin, [letter(ours.topic, 0, id=id, target_topic=to) for id, to in targets.items()])
    admin.call("DELETE", f"/pauses/{teams[1].topic}")
    admin.call("DELETE", f"/pauses/{teams[1].topic}", group="billing")
    job = team.run_job("replay", all=True)
    assert (job["done"], job["failed"], "token's topics" in job["problem"]) == (1, 1, True)
    assert [header(record, "retryd-id") for record in read(brokers, own_topic, 1)] == ["own"]
    assert job["id"] in [each["id"] for each in team.get("/jobs")["items"]]
    assert team.post(f"/jobs/{job['id']}/cancel") == job

    # With the pauses lifted, there is something to probe.
    admin.call("DELETE", f"/pauses/{ours.topic}", group="theirs")
    assert team.post("/outages/probe", {})["probes"] == 0
    assert admin.post("/outages/probe", {})["probes"] == 2


def test_a_token_without_payloads_sees_none_and_cannot_ask_about_them(world):
    admin, teams = world
    blind, refused = Api(admin.daemon, BLIND), {}
    assert blind.get("/dead/record", id="ours-edited")["edit"]["value"]["hidden"]
    assert blind.get("/dead/groups")["total"] == 6
    cli, as_blind = Cli(admin.daemon), {"environment": {"RETRYD_TOKEN": BLIND}}
    assert "(hidden)" in cli("dead", "show", "ours-dead", **as_blind).out
    assert "payloads" in cli("dead", "show", "ours-dead", "--as", "raw", expect=1, **as_blind).err

    spellings = [
        SECRET,
        *(base64.b64encode(b"x" * n + SECRET.encode())[4:-4].decode() for n in range(3)),
    ]
    for operation, call, status, answer in walk_routes(blind, teams):
        refused[operation] = refused.get(operation, True) and status == 403
        assert not any(each in json.dumps(answer) for each in spellings), (operation, call)
        assert status == 403 or SECRET not in json.dumps(call), (operation, call)
        if status == 202:
            blind.finish(answer)
    assert {operation for operation, always in refused.items() if always} == NEED_PAYLOADS


def test_a_limit_that_is_mistyped_is_an_error(make_daemon, tmp_path):
    tokens = tmp_path / "tokens"
    daemon = make_daemon({"http": {"token_file": tokens, "proxy": "10.0.0.0/8, ::1"}})
    mistakes = [
        "topic=a",
        "topics: a",
        "topics a",
        "topics=",
        "topics=a,",
        "topics=a b",
        "topics=a;b",
    ]
    mistakes += ["topics=a topics=b", "no-payloads", "payloads=maybe", "groups=a name"]
    lines = [f"admin {TEAM} team {mistake}" for mistake in mistakes]
    for line in [*lines, "admin topics=orders,payments", "admin group:Domain Admins", "read user:"]:
        tokens.write_text(f"admin {ADMIN}\n{line}\n")
        said = Cli(daemon)("check", "-c", daemon.ini, expect=2).err
        assert (f"{tokens}:2: " in said, TEAM in said) == (True, False), line

    daemon.configure({"http": {"proxy": "proxy.example"}})
    assert "not an IP address" in Cli(daemon)("check", "-c", daemon.ini, expect=2).err
    del daemon.settings["http"]["proxy"]
    daemon.configure({})
    tokens.write_text("admin group:sre\n")
    assert "[http] proxy" in Cli(daemon)("check", "-c", daemon.ini, expect=2).err


def test_users_and_groups_count_only_from_the_proxy(brokers, tmp_path):
    (tmp_path / "tokens").write_text(
        f"read {ADMIN} robot\nadmin user:ann@example.com\n"
        "admin group:on?call topics=orders\nread group:staff-* payloads=no\n"
    )
    settings = {"http": {"token_file": tmp_path / "tokens", "proxy": "127.0.0.2/31"}}
    daemon = Daemon(tmp_path, brokers, f"p{uuid.uuid4().hex[:10]}", settings).start()

    def ask(source, *headers, method="GET", path="/session"):
        address = daemon.url.removeprefix("http://")
        connection = http.client.HTTPConnection(address, timeout=60, source_address=(source, 0))
        connection.putrequest(method, "/api/v1" + path)
        for line in headers:
            connection.putheader(*line.split(": "))
        connection.endheaders()
        with connection.getresponse() as response:
            answer = json.load(response)
        connection.close()
        return answer if response.status == 200 else response.status

    def who(*headers):
        session = ask("127.0.0.3", *headers)
        return session["name"], session["role"], session["topics"], session["sees_payloads"]

    try:
        ann, bob, groups = (
            "X-Forwarded-User: ann@example.com",
            "x-forwarded-user: bob",
            "X-Forwarded-Groups: ",
        )
        assert who(ann, "Authorization: Bearer the.proxys.own") == (
            "ann@example.com",
            "admin",
            None,
            True,
        )
        assert who(bob, groups + "staff-eu, on call") == ("bob", "admin", "orders", True)
        assert who(bob, groups + "other", groups + "staff-eu") == ("bob", "read", None, False)
        assert who(ann, f"Authorization: Bearer {ADMIN}") == ("robot", "read", None, True)
        assert ask("127.0.0.3", bob, groups + "other") == 403
        assert ask("127.0.0.3", groups + "on call") == ask("127.0.0.3", bob, ann) == 401
        assert ask("127.0.0.1", ann) == ask("127.0.0.4", ann, "X-Forwarded-For: 127.0.0.3") == 401

        pause = {"method": "PUT", "path": "/pauses/orders"}
        assert ask("127.0.0.2", ann, "Sec-Fetch-Site: cross-site", **pause) == 403
        assert ask("127.0.0.2", bob, groups + "on call", **pause)["paused"]
        assert [each["by"] for each in ask("127.0.0.2", ann, path="/pauses")["items"]] == ["bob"]
        rate = {"method": "DELETE", "path": "/rates/orders"}
        assert ask("127.0.0.2", bob, groups + "on call", **rate)["topic"] == "orders"
    finally:
        daemon.stop()
