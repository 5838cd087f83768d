"""The manual's rule for a reader with no library, run as it is printed."""

import random
import re

from support.broker import ROOT
from support.records import create_topic, produce, read
from support.retries import time_ms, wrapped


def documented_rule():
    section = (ROOT / "docs/wire-format.md").read_text().split("### Reading without a library")[1]
    names = {}
    exec(re.search(r"```python\n(.*?)```", section, re.S)[1], names)
    return names["is_another_groups_retry"]


def test_the_rule_skips_other_groups_retries_and_no_copy_of_their_headers(brokers, daemon, name):
    skips = documented_rule()
    created = create_topic(brokers, name)
    stamped = create_topic(brokers, f"{name}-s", config={"message.timestamp.type": "LogAppendTime"})
    elsewhere = create_topic(brokers, f"{name}-elsewhere")

    for topic in (created, stamped):
        payloads = [(b"key", b"payment"), (None, None), (b"", random.Random(1).randbytes(500_000))]
        retries = [wrapped(topic, value, key=key, group="billing") for key, value in payloads]
        produce(brokers, daemon.tiers[0], [*retries, wrapped(topic, b"for every group")])
        back = {record.value(): record for record in read(brokers, topic, 4)}
        assert [skips(back[value], "audit") for _, value in payloads] == [True] * 3
        assert not skips(back[b"for every group"], "audit")
        assert not any(skips(record, "billing") for record in back.values())

        retry = back[b"payment"]
        same = {"key": b"key", "value": b"payment", "headers": retry.headers()}
        same["timestamp"] = time_ms(retry)
        changes = [{"value": b"refund"}, {"key": b"other"}, {"key": b"keypay", "value": b"ment"}]
        changes += [{"headers": []}, {"headers": [("retryd-group", b"billing")]}]
        changes += [
            {"headers": [*retry.headers(), ("retryd-check", bad)]} for bad in (None, b"\xff")
        ]
        if topic == created:
            changes.append({"timestamp": time_ms(retry) + 1})
        produce(brokers, topic, [same | change for change in changes])
        produce(brokers, elsewhere, [same])
        copies = read(brokers, topic)[4:] + read(brokers, elsewhere)[-1:]
        assert [skips(copy, "audit") for copy in copies] == [False] * (len(changes) + 1)
