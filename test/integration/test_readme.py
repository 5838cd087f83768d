"""The README's kcat example, as typed, against a broker like that of `make kafka`."""

import re
import subprocess

from support.broker import ROOT, Broker
from support.daemon import Daemon
from support.records import header, read


def test_the_kcat_example_works_as_typed(tmp_path):
    section = (ROOT / "README.md").read_text().split("\n## Try it with kcat\n")[1]
    script = re.search(r"```sh\n(.*?)```", section, re.S)[1]
    broker = Broker(tmp_path / "kafka", settings={"auto.create.topics.enable": "true"}).start()
    daemon = Daemon(tmp_path / "retryd", broker.address, "retry")
    try:
        daemon.start()
        script = script.replace("localhost:9092", broker.address)
        result = subprocess.run(["sh", "-ec", script], capture_output=True, timeout=120)
        assert result.returncode == 0, result.stderr
        (sent,) = read(broker.address, "retry-act-00h01m")
        back = read(broker.address, "orders", 1)[-1]
        assert (back.value(), header(back, "retryd-attempt")) == (sent.value(), "1")
        assert sent.value() in result.stdout
        daemon.stop()
    finally:
        if daemon.is_running():
            daemon.kill()
        broker.kill()
