"""Prints the CPU time of a record that succeeds, with the library or without.

Usage: cost.py bare|library BROKERS TOPIC GROUP PREFIX COUNT
"""

import json
import os
import sys
import time

import confluent_kafka
import retryd


def main(mode, brokers, topic, group, prefix, count):
    count, seen, at_half = int(count), 0, 0.0
    half = count // 2

    def handle(message, delivery):
        nonlocal seen, at_half
        seen += 1
        if seen == half:
            at_half = time.process_time()
        elif seen == count:
            cpu_us = (time.process_time() - at_half) * 1e6 / (count - half)
            print(json.dumps({"cpu_us": cpu_us}), flush=True)
            os._exit(0)

    config = {"bootstrap.servers": brokers, "auto.offset.reset": "earliest"}
    if mode == "library":
        policy = retryd.Policy(retryd.TIERED.delays_ms, "original")
        retryd.Consumer(config, [topic], handle, retryd.Retrier(group, policy, prefix=prefix)).run()
        return
    consumer = confluent_kafka.Consumer(config | {"group.id": group})
    consumer.subscribe([topic])
    while True:
        if (message := consumer.poll(1)) is not None:
            if message.error():
                sys.exit(str(message.error()))
            handle(message, None)


main(*sys.argv[1:])
