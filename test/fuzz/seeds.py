"""Usage: seeds.py FOLDER. Writes each fuzz target's first inputs into FOLDER/NAME."""

import base64
import json
import sys
from pathlib import Path


def field(tag, data):
    """A short protobuf field: a number below 128, or fewer than 128 bytes."""
    return (
        bytes([tag << 3, data])
        if isinstance(data, int)
        else bytes([tag << 3 | 2, len(data)]) + data
    )


def to_json(value):
    return json.dumps(value, separators=(",", ":")).encode()


HEADER = field(1, b"x-request-id") + field(2, b"r-1")
ORIGINAL = field(1, b"orders") + field(2, 3) + field(3, 42) + field(4, 9)
PAYLOAD = field(5, b"key") + field(6, b"value") + field(7, HEADER) + field(7, field(1, b"null"))
FAILURE = field(1, 5) + field(2, b"Timeout") + field(3, b"order 17 took 3.5 s\nat line 2")
POLICY = field(2, b"id") + field(3, b"billing") + field(5, 100) + field(6, b"\1\2\3") + field(7, 1)
STATE = field(1, ORIGINAL) + POLICY + field(8, FAILURE)
WRAPPER = field(1, ORIGINAL + PAYLOAD) + POLICY + field(8, FAILURE)
MARK = {"read": 9, "delay": 1000, "floor": [1900000000500, 6], "held": [[3845127662, 17, 5]]}
CHECKPOINT = {"v": 1, "writer": 3, "lineage": 2, "read": 9, "anchor": [8, 77], "since": 1}
ENTRY = {"v": 1, "topic": "t", "partition": 0, "lineage": 2, "writer": 3, "owner": True, "end": 9}
ENTRY |= {"witness": [8, 77], "latest_ms": 5, "kept_from": 0, "since": 1, "done": "AAEb"}
DECISION = {"v": 1, "action": "replayed", "by": "me", "at_ms": 5}

AVRO_FIELDS = {
    "u": ["null", "string", "R"],
    "m": {"type": "map", "values": {"type": "array", "items": ["null", "int"]}},
    "d": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "t": {"type": "long", "logicalType": "timestamp-micros"},
    "f": "float",
    "e": {"type": "enum", "name": "a.E", "symbols": ["A", "B"]},
    "x": {"type": "fixed", "name": "X", "size": 1},
}
AVRO = to_json(
    {
        "type": "record",
        "name": "R",
        "fields": [{"name": name, "type": kind} for name, kind in AVRO_FIELDS.items()],
    }
)
PROTO = (
    b'syntax = "proto3"; package p; message M { string s = 1; map<int32, M> m = 2; '
    b"repeated sint64 n = 3 [packed = true]; enum E { A = 0; B = -1; } /* c */ "
    b"oneof o { E e = 4; google.protobuf.Timestamp t = 5; } confluent.type.Decimal d = 6; }"
)
MESSAGE = field(1, b"M") + field(2, field(1, b"n") + field(3, 1) + field(4, 3) + field(5, 3))
JSON_SCHEMA = to_json(
    {
        "properties": {
            "a": {"items": {"multipleOf": 0.5}, "uniqueItems": True, "contains": {"const": 1}},
            "b": {"oneOf": [{"type": "null"}, {"$ref": "#"}]},
        },
        "patternProperties": {"^x": {"enum": ["z"], "not": {"maxLength": 0}}},
        "required": ["a"],
        "if": {"minProperties": 1},
        "then": {"additionalProperties": True},
    }
)

SEEDS = {
    "wrapper": [WRAPPER, WRAPPER + field(8, FAILURE) * 10 + field(11, 1) + field(15, b"later")],
    "state": [STATE, STATE + field(4, b"other") + field(10, 2) + field(12, 7) + field(15, 1)],
    "headers": [
        b"retryd-target=orders\nretryd-delays=500ms, 2s\nretryd-partition=1\nretryd-error=no\n\nv",
        b"retryd-target=orders\nretryd-unavailable=db\nretryd-never-retry=true\n\nv",
        b"retryd-receipt=retry:0:1f.2e.5.4\nretryd-done=-1\nretryd-unavailable=db\n\n",
        b"retryd-cancel=reminder\n\n",
        b"retryd-target=orders\nretryd-schedule-id=r\nretryd-deliver-at=1900000000000\n\nv",
        b"retryd-target=orders\nretryd-deliver-at=2030-03-17T18:00:00Z\ntraceparent=00-1\n\nv",
        b"retryd-target=orders\nretryd-group=billing\nretryd-state=" + base64.b64encode(STATE),
        b"kafka_dlt-original-topic=orders\nkafka_dlt-original-partition=\0\0\0\1\n"
        b"kafka_dlt-original-offset=\0\0\0\0\0\0\0\7\nkafka_dlt-original-consumer-group=billing\n"
        b"kafka_dlt-exception-cause-fqcn=Boom\nkafka_dlt-exception-message=no\n\nv",
        b"kafka_original-topic=orders\nkafka_original-timestamp=\0\0\1\0\0\0\0\0\nnull\n\nv",
        b"__connect.errors.topic=orders\n__connect.errors.offset=5\n"
        b"__connect.errors.connector.name=sink\n__connect.errors.exception.message=no\n\nv",
        b"__streams.errors.topic=orders\n__streams.errors.partition=0\n\nv",
    ],
    "checkpoint": [to_json(CHECKPOINT | {"marks": [MARK] * count}) for count in (0, 1, 4)]
    + [to_json(ENTRY)],
    "decision": [
        b"pause/orders\n" + to_json(DECISION),
        b"dead/0/0badf00d/id\n"
        + to_json(DECISION | {"record": {"topic": "retry-dlq", "partition": 0, "offset": 4}}),
    ],
    "units": [b"1h 30m", b"1.5s, 2 min, 0", b"10GiB", b"500/s", b"2030-01-31T09:00:00.5+01:00"],
    "ini": [
        b"bootstrap.servers = a:1 ; comment\n[retry]\nprefix = 'x'\ndelays = 1s, 1m\n"
        b"topics = a, b\ncreate_topics = no\npartitions = 3\n[store]\nmax_size = 1GiB\n",
        b"bootstrap.servers: a:1\n[http]\nlisten = [::1]:80\n[log]\nlevel = warn\n"
        b"[target:o*]\nrate = 5/s\n[adopt:a]\ntopics = dlt\ngroup = g\ndelays = 1m\n",
    ],
    "schema": [
        b"AVRO\n" + AVRO + b"\n\n" + b"\2\2a\2\2k\2\0\0\4\4\xe2\xf2\7\0\0\0\x3f\2\xff",
        b"AVRO\n" + AVRO + b'\n{"u":null,"m":{},"d":"1.5","t":"2030-01-31T09:00:00.5Z","f":1}\n',
        b"PROTOBUF\n" + PROTO + b'\n{"s":"a","m":{"1":{"n":[-1]}},"e":"B"}\n\0\12\1a\x48\1',
        b"PROTOBUF\n" + PROTO + b'\n{"d":{"value":"1.5","scale":1}}\n\0\x2a\2\10\1\x1a\2\1\2',
        b"PROTOBUF\n" + base64.b64encode(field(2, b"p") + field(4, MESSAGE)) + b"\n{}\n\0\10\1",
        b"JSON\n" + JSON_SCHEMA + b'\n{"a":[1,2.5],"b":{"a":[],"xy":"z"}}\n{}',
    ],
    "api": [
        to_json({"topic": "orders", "reason": "refused", "cause": "1f", "since": "2h", "key": ""}),
        to_json({"id": "a", "text": "val", "error": "e", "until": "2030-01-31T09:00:00Z"}),
        to_json({"filter": {"group": "billing"}, "all": False}),
        to_json({"key": None, "value": {"base64": "AP8="}, "target": "payments"}),
        to_json({"headers": [{"name": "a", "value": {"text": "b"}}, {"name": "", "value": None}]}),
    ],
}

for name, seeds in SEEDS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
