"""`retryd doctor` on the real broker: each finding is provoked, and its remedy is tried."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from ship.doctor import Doctor, command
from support.broker import free_port
from support.records import admin, create_topic, read

GIB = 1 << 30


@pytest.fixture
def make(make_daemon, name):
    """Daemons whose targets are the test's own topics, since the broker may be shared."""

    def make(settings=None):
        daemon = make_daemon(
            {"retry": {"allow_targets": f"{name}*"}, "store": {"max_size": "256MiB"}}
        )
        daemon.configure(settings or {})
        return daemon

    return make


@pytest.fixture
def nowhere(make):
    """A daemon with no broker, for the checks that need none."""
    return make({"kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}"}})


def test_one_record_goes_round_and_nothing_else_is_touched(make, brokers, name):
    create_topic(brokers, name)
    # Compression must not make the oversized record fit, with which doctor tests a right.
    daemon = make({"kafka": {"topic.compression.codec": "gzip"}}).start()
    log_before = daemon.logged()

    doctor = Doctor(daemon)

    assert not doctor.all("fail") + doctor.all("warn")
    checks = "store disk library credentials brokers topics rights targets clock round-trip"
    assert [finding["check"] for finding in doctor.all("ok")] == checks.split()
    assert daemon.metric("retryd_received_total") == 1
    assert [len(read(brokers, topic)) for topic in daemon.tiers] == [1, 0, 0, 0]
    assert [read(brokers, topic) for topic in (name, daemon.dlq)] == [[], []]
    assert {record.key() for record in read(brokers, f"{name}-state")} == {b"pause/."}  # The clock.
    # A rebalance would be logged, and a line about one record has its id.
    assert [entry for entry in daemon.logged()[len(log_before) :] if "id" not in entry] == []


def test_it_says_when_no_retryd_is_running_and_creates_only_its_own_topic(make, brokers, name):
    daemon = make()
    doctor = Doctor(daemon)
    doctor.one("warn", "round-trip", "no retryd is running")
    doctor.one("ok", "topics", "8 of 8 do not exist yet")
    doctor.one("ok", "clock")
    topics = admin(brokers).list_topics(timeout=60).topics
    assert [topic for topic in topics if topic.startswith(name)] == [f"{name}-doctor"]

    strict = command(daemon, "--strict")
    assert strict.returncode == 1
    assert re.search(r"\nwarn +round-trip +not tried.*\n +to mend +start retryd", strict.stdout)
    assert strict.stdout.endswith("\n0 failures, 1 warning\n")


def test_a_retryd_that_does_not_deliver_fails_the_round_trip(make):
    daemon = make({"kafka": {"session.timeout.ms": 120000}}).start()
    daemon.process.send_signal(signal.SIGSTOP)
    Doctor(daemon, timeout="8s").one("fail", "round-trip", "has a member, but")


def test_no_record_is_sent_that_retryd_would_refuse(make, brokers, name):
    daemon = make({"retry": {"allow_targets": f"{name}.*"}}).start()
    finding = Doctor(daemon).one("warn", "round-trip", "allow_targets")
    assert f"add {name}-doctor" in finding["mend"]
    assert read(brokers, daemon.tiers[0]) == []


def test_faulty_topics_are_found_and_the_printed_settings_mend_them(make, brokers, name):
    sound = {
        "retention.ms": "-1",
        "max.message.bytes": "3000000",
        "message.timestamp.type": "LogAppendTime",
    }
    faults = {
        "short": ({"retention.ms": "604800000"}, "fail", "longer than [retry] max_delay"),
        "capped": ({"retention.bytes": "1000000000"}, "fail", "retention.bytes"),
        "compact": ({"cleanup.policy": "compact"}, "fail", "cleanup.policy=delete"),
        "small": ({"max.message.bytes": "1048588"}, "fail", "max.message.bytes too small"),
        "stamped": ({"message.timestamp.type": "CreateTime"}, "warn", "LogAppendTime"),
        "dlq": ({"retention.ms": "9999999999"}, "fail", "dead letters expire"),
        "state": ({"retention.ms": "1000"}, "fail", "cleanup.policy=compact"),
    }
    for suffix, (config, _, _) in faults.items():
        create_topic(brokers, f"{name}-{suffix}", config=sound | config)
    daemon = make({"retry": {"topics": ", ".join(f"{name}-{s}" for s in list(faults)[:5])}})

    doctor = Doctor(daemon)
    client = admin(brokers)
    for suffix, (_, verdict, words) in faults.items():
        finding = doctor.one(verdict, "topics", f"{name}-{suffix} ")
        assert words in finding["message"]
        topic, settings = re.search(
            r"--topic (\S+) --add-config '(\S+)'$", finding["mend"]
        ).groups()
        entries = [
            ConfigEntry(*pair.split("="), incremental_operation=AlterConfigOpType.SET)
            for pair in settings.split(",")
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        client.incremental_alter_configs([resource])[resource].result()

    Doctor(daemon).one("ok", "topics", "7 of 9 have the settings")


def test_missing_topics_come_with_commands_that_create_them(make, brokers, name):
    daemon = make({"retry": {"create_topics": "false", "topics": f"{name}-act"}})
    doctor = Doctor(daemon)
    missing = doctor.all("fail", "topics", "does not exist")
    assert len(missing) == 5
    for finding in [*missing, doctor.one("warn", "round-trip", "cannot create its topic")]:
        topic, count = re.search(r"--topic (\S+) --partitions (\d+)", finding["mend"]).groups()
        settings = dict(re.findall(r"--config ([\w.]+)=([\w,-]+)", finding["mend"]))
        create_topic(brokers, topic, int(count), settings)

    doctor = Doctor(daemon.start())
    assert not doctor.all("fail") + doctor.all("warn")
    doctor.one("ok", "round-trip")


def test_targets_that_cannot_take_their_retries_are_named(make, brokers, name):
    create_topic(brokers, f"{name}.prices", config={"cleanup.policy": "compact"})
    create_topic(brokers, f"{name}.allowed", config={"cleanup.policy": "compact"})
    create_topic(brokers, f"{name}.images", config={"max.message.bytes": "5000000"})
    daemon = make(
        {
            f"target:{name}.allowed": {"allow_compacted": "true"},
            f"target:{name}.odrers": {"rate": "5/s"},
            "target:elsewhere": {"rate": "5/s"},
            "adopt:old": {"topics": f"{name}-dlt"},
        }
    )

    doctor = Doctor(daemon)

    assert doctor.one("warn", "targets", "compacted")["message"].startswith(f"{name}.prices: ")
    doctor.one("warn", "targets", f"{name}.odrers does not exist")
    doctor.one("warn", "targets", "[target:elsewhere] has no effect")
    doctor.one("warn", "topics", f"adopted topic {name}-dlt")
    large = doctor.one("warn", "targets", f"{name}.images: max.message.bytes")
    daemon.configure({"retry": {"max_record_size": re.search(r"\d+KiB", large["mend"])[0]}})
    assert not Doctor(daemon).all("warn", "targets", "max.message.bytes")


def test_a_compacted_topic_that_the_configuration_does_not_name_is_only_noted(make, brokers, name):
    create_topic(brokers, f"{name}.prices", config={"cleanup.policy": "compact"})
    doctor = Doctor(make({"retry": {"allow_targets": "*"}}))
    doctor.one("note", "targets", "compacted")
    assert not doctor.all("warn", "targets")


@pytest.mark.parametrize(
    ("offset", "verdict", "words"),
    [
        ("+30", "warn", r"least (1\d|2\d|30) s ahead.*early"),
        ("-600", "fail", r"least (5\d\d|600) s behind.*late"),
    ],
)
def test_clock_skew_is_measured_against_the_broker(make, pretend, offset, verdict, words):
    env = {"LD_PRELOAD": pretend, "CLOCK_AHEAD_S": offset}
    assert re.search(words, Doctor(make(), env=env).one(verdict, "clock")["message"])


def test_a_broker_that_is_away_is_the_only_failure(nowhere):
    (finding,) = Doctor(nowhere, timeout="2s").all("fail")
    assert "Connection refused" in finding["message"]
    assert "bootstrap.servers" in finding["mend"]


@pytest.fixture(scope="module")
def pretend(tmp_path_factory):
    library = tmp_path_factory.mktemp("pretend") / "pretend.so"
    source = Path(__file__).with_name("pretend.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return str(library)


@pytest.mark.parametrize(
    ("magic", "free", "finding"),
    [
        (0x6969, 20 * GIB, ("fail", "store", "network file system (NFS)")),
        (0xFF534D42, 20 * GIB, ("fail", "store", "network file system (SMB)")),
        (0x65735546, 20 * GIB, ("warn", "store", "FUSE")),
        (0x01021994, 20 * GIB, ("note", "store", "tmpfs")),
        (0xEF53, 2 * GIB, ("warn", "disk", "has 2GiB free")),
        (0xEF53, 1 << 20, ("fail", "disk", "has 1MiB free")),
    ],
)
def test_the_file_system_and_its_space_are_judged(nowhere, pretend, magic, free, finding):
    nowhere.configure({"store": {"max_size": "10GiB"}})
    env = {"LD_PRELOAD": pretend, "STATFS_TYPE": str(magic), "STATFS_FREE": str(free)}
    Doctor(nowhere, timeout="1s", env=env).one(*finding)
    assert not nowhere.store.exists()


def test_a_missing_folder_is_named_without_steering_the_terminal(nowhere):
    result = command(nowhere, "--timeout=1s", env={"RETRYD_STORE_PATH": "/no\x1b[2Jwhere/x.db"})
    assert re.match(r"fail +store .*/no.*where: No such file", result.stdout)
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--timeout", "15"], {}, "needs a unit"),
        (["--timeout", "1d"], {}, "between 1s and 10m"),
        (["--quick"], {}, "--quick"),
        ([], {"RETRYD_RETRY_MAX_DELAY": "soon"}, "max_delay"),
    ],
)
def test_wrong_usage_or_configuration_exits_with_2(nowhere, flags, env, words):
    result = command(nowhere, *flags, env=env)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
