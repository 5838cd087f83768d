"""The README's first example, with a database that is down when its record comes."""

import re
import subprocess

from outage.database import Database
from outage.stage import PYTHON
from support.broker import ROOT
from support.records import create_topic, produce, read, wrapper_of
from support.waiting import wait_for

SAVE = """
from outage.ledger import connect
def save(value):
    connect({folder!r}).execute("SELECT save(%s)", [int(value)])
"""


def test_the_first_example_waits_for_its_database(brokers, name, daemon, request):
    database = Database()
    request.addfinalizer(database.remove)
    database.create()
    database.stop()
    produce(brokers, create_topic(brokers, name), [{"value": b"7"}])
    source = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    source = source.replace("localhost:9092", brokers).replace('"orders"', repr(name))
    source = source.replace("EXPONENTIAL)", f"EXPONENTIAL, prefix={name!r})")

    command = [*PYTHON, "-c", SAVE.format(folder=str(database.folder)) + source]
    with subprocess.Popen(command) as consumer:
        try:
            wrapper = wrapper_of(read(brokers, daemon.tiers[0], 1)[0])
            assert (wrapper.outage.dependency, len(wrapper.remaining_ms)) == ("ledger-db", 8)
            database.start()
            wait_for(lambda: database.run("SELECT * FROM entries") == [(7,)], "the record")
        finally:
            consumer.kill()
