"""One order in each format, with Confluent's serializers and deserializers for it."""

import datetime
import functools
import importlib
import json
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, timestamp_pb2

PROTOS = Path(__file__).parent / "protos"
BIG = 2**63 - 2
DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}


def avro_record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


@functools.cache
def order_class():
    known = descriptor_pb2.FileDescriptorSet()
    for module in (timestamp_pb2, decimal_pb2):
        module.DESCRIPTOR.CopyToProto(known.file.add())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "known").write_bytes(known.SerializeToString())
        options = [f"-I{PROTOS}", f"--descriptor_set_in={folder}/known", f"--python_out={folder}"]
        subprocess.run(["protoc", *options, "money.proto", "shop.proto"], check=True)
        sys.modules["confluent.type"] = sys.modules[decimal_pb2.__package__]
        sys.path.insert(0, folder)
        try:
            return importlib.import_module("shop_pb2").Events.Order
        finally:
            sys.path.remove(folder)


class Format:
    """`order(currency)` is what an application has, and `shown` what retryd shows for EUR."""

    def __init__(self, url, topic, **conf):
        self.client = SchemaRegistryClient({"url": url})
        self.topic = topic
        self.conf = {"subject.name.strategy.type": "TOPIC"}
        self.serializer, self.deserializer = self.make(self.conf | conf)

    def refer(self, name, schema):
        subject = f"{self.topic}/{name}"
        self.client.register_schema(subject, schema)
        return [SchemaReference(name, subject, 1)]

    def write(self, order, headers=None):
        return self.serializer(order, SerializationContext(self.topic, MessageField.VALUE, headers))

    def read(self, data, headers=None):
        context = SerializationContext(self.topic, MessageField.VALUE, headers)
        return self.deserializer(data, context)


class Avro(Format):
    type = "AVRO"
    shown = (
        f'{{"id":"{BIG}","total":{{"amount":"-1234567890123456789.05","currency":"EUR"}},'
        '"placed":"2030-01-31T09:00:00.000123Z","due":"2030-02-28","state":"PAID","note":null,'
        '"payer":{"shop.Card":{"digits":"AP8="}},"weights":{"a":[0.1,2.0]}}'
    )

    def make(self, conf):
        decimal = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
        money = avro_record("shop.Money", amount=decimal, currency="string")
        order = avro_record(
            "shop.Order",
            id="long",
            total="shop.Money",
            placed={"type": "long", "logicalType": "timestamp-micros"},
            due={"type": "int", "logicalType": "date"},
            state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
            note=["null", "string"],
            payer=["null", "string", avro_record("Card", digits="bytes")],
            weights={"type": "map", "values": {"type": "array", "items": "double"}},
        ) | {"doc": self.topic}
        references = self.refer("shop.Money", Schema(json.dumps(money), "AVRO"))
        schema = Schema(json.dumps(order), "AVRO", references)
        return (
            AvroSerializer(self.client, schema, conf=conf),
            AvroDeserializer(self.client, conf=self.conf),
        )

    def order(self, currency):
        return {
            "id": BIG,
            "total": {"amount": Decimal("-1234567890123456789.05"), "currency": currency},
            "placed": datetime.datetime(2030, 1, 31, 9, 0, 0, 123, datetime.UTC),
            "due": datetime.date(2030, 2, 28),
            "state": "PAID",
            "note": None,
            "payer": {"digits": b"\x00\xff"},
            "weights": {"a": [0.1, 2.0]},
        }

    def key(self, number):
        schema = json.dumps(avro_record("Key", customer="long"))
        serializer = AvroSerializer(self.client, schema, conf=self.conf)
        return serializer({"customer": number}, SerializationContext(self.topic, MessageField.KEY))


class Protobuf(Format):
    """This client registers descriptors."""

    type = "PROTOBUF"
    shown = (
        f'{{"id":"{BIG}","token":"{2**64 - 1}",'
        '"total":{"amount":{"value":"-12.50","precision":4,"scale":2},"currency":"EUR"},'
        '"placed":"2030-01-31T09:00:00.000000123Z","state":"PAID",'
        '"lines":[{"sku":"a","sizes":[-1,2]},{}],"weights":{"a":0.1},"wallet":"AP8=","discount":0}'
    )

    def make(self, conf):
        return (
            ProtobufSerializer(order_class(), self.client, conf),
            ProtobufDeserializer(order_class(), self.conf),
        )

    def order(self, currency):
        amount = {"value": (-1250).to_bytes(2, signed=True), "precision": 4, "scale": 2}
        return order_class()(
            id=BIG,
            token=2**64 - 1,
            total={"amount": amount, "currency": currency},
            placed={"seconds": 1896080400, "nanos": 123},
            state="PAID",
            lines=[{"sku": "a", "sizes": [-1, 2]}, {}],
            weights={"a": 0.1},
            wallet=b"\x00\xff",
            discount=0,
        )


class ProtobufText(Protobuf):
    """Java's client registers .proto text, and Confluent's registry answers with it."""

    def write(self, order, headers=None):
        money, shop = ((PROTOS / f"{name}.proto").read_text() for name in ("money", "shop"))
        references = self.refer("money.proto", Schema(money, "PROTOBUF"))
        schema = Schema(f"// {self.topic}\n{shop}", "PROTOBUF", references)
        id = self.client.register_schema(f"{self.topic}-value", schema)
        context = SerializationContext(f"{self.topic}-other", MessageField.VALUE)
        return b"\0" + id.to_bytes(4) + self.serializer(order, context)[5:]


class JsonSchema(Format):
    type = "JSON"
    shown = f'{{"id":{BIG},"total":{{"amount":19.99,"currency":"EUR"}}}}'

    def make(self, conf):
        currency = {"type": "string", "pattern": "^[A-Z]{3}$"}
        money = {"properties": {"currency": currency}, "required": ["amount"]}
        order = {
            "title": self.topic,
            "properties": {"id": {"type": "integer"}, "total": {"$ref": "money.json"}},
            "additionalProperties": False,
        }
        references = self.refer("money.json", Schema(json.dumps(DRAFT | money), "JSON"))
        schema = Schema(json.dumps(DRAFT | order), "JSON", references)
        encode = functools.partial(json.dumps, separators=(",", ":"))
        return (
            JSONSerializer(schema, self.client, conf=conf, json_encode=encode),
            JSONDeserializer(schema, schema_registry_client=self.client, conf=self.conf),
        )

    def order(self, currency):
        return {"id": BIG, "total": {"amount": 19.99, "currency": currency}}
