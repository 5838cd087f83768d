"""Every figure: what it is called, where it comes from and what it aims at."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    key: str
    part: str
    label: str
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    at_most_key: str | None = None  # Or another figure.
    measured_with: str | None = None  # The key whose step of the part also yields this one.

    @property
    def target(self):
        if self.at_least is not None:
            return f"at least {self.at_least:g}"
        if self.at_most_key:
            return f"at most `{self.at_most_key}`"
        return "" if self.at_most is None else f"at most {self.at_most:g}"

    def is_met(self, results):
        """None if there is no target, or nothing to judge it by."""
        value = results[self.key]
        if self.at_least is not None:
            return value >= self.at_least
        if self.at_most_key:
            return value <= results[self.at_most_key] if self.at_most_key in results else None
        return None if self.at_most is None else value <= self.at_most


def beside(leader, part, *rows):
    return [Figure(key, part, label, unit, measured_with=leader) for key, label, unit in rows]


LANGUAGES = {"c": "C", "go": "Go", "java": "Java", "python": "Python"}

SECTIONS = {
    "Targets": [
        Figure("intake_vs_limit", "herd", "Intake, to the bare limit", at_least=1.2),
        Figure("release_vs_limit", "herd", "Release, to the bare limit", at_least=0.9),
        Figure(
            "intake_vs_kafka",
            "herd",
            "Intake, to the bare consumer's",
            at_least=0.25,
            measured_with="intake_vs_limit",
        ),
        Figure(
            "release_vs_kafka",
            "herd",
            "Release, to the bare producer's",
            at_least=0.5,
            measured_with="release_vs_limit",
        ),
        Figure(
            "throughput_vs_spring_batch",
            "spring",
            "Throughput, to Spring Kafka's with BATCH",
            at_least=10,
        ),
        Figure("throughput_vs_spring", "spring", "The same with RECORD", at_least=10),
        Figure("throughput_vs_quartz", "quartz", "Throughput, to Quartz's", at_least=3),
        Figure("ordered_vs_plain", "ordered", "Throughput in order, to without", at_least=0.9),
        Figure(
            "ordered_vs_blocking",
            "ordered",
            "The same with 1% failing, to Spring's blocking retries",
            at_least=10,
        ),
        Figure("lateness_p99_ms", "waiting", "Lateness, 99th percentile", "ms", at_most=25),
        Figure(
            "append_lateness_p99_ms",
            "waiting",
            "The same, to the broker's append",
            "ms",
            at_most_key="spring_lateness_p99_ms",
            measured_with="lateness_p99_ms",
        ),
        Figure("longest_stall_ms", "herd", "Longest stall of the loop", "ms", at_most=25),
        Figure("ten_million_stall_ms", "memory", "The same with ten million", "ms", at_most=25),
        Figure("rebuild_s", "waiting", "Rebuilding a million from Kafka", "s", at_most=5),
        Figure("rss_1m_mib", "herd", "Peak memory, a million records", "MiB", at_most=32),
        Figure("rss_mib", "memory", "Peak memory, ten million records", "MiB", at_most=32),
        Figure("mixed_vs_one", "herd", "Rate with eight delays, to one", at_least=0.8),
        Figure("jittered_vs_one", "herd", "Rate with random delays, to one", at_least=0.4),
        Figure("ten_million_vs_one", "memory", "Rate with ten million, to one", at_least=0.8),
        Figure("idle_cpu_percent", "waiting", "Idle CPU, of one core", "%", at_most=0.2),
    ],
    "A million records of 1 KiB": [
        *beside(
            None,
            "herd",
            ("intake_per_s", "Intake", "/s"),
            ("release_per_s", "Release", "/s"),
            ("intake_cpu_us", "CPU time to store a record", "µs"),
            ("release_cpu_us", "CPU time to release a record", "µs"),
            ("disk_bytes", "Disk for a record", "B"),
        ),
        *beside(
            "mixed_vs_one",
            "herd",
            ("mixed_intake_per_s", "Intake, eight delays", "/s"),
            ("mixed_release_per_s", "Release, eight delays", "/s"),
        ),
        *beside(
            "jittered_vs_one",
            "herd",
            ("jittered_intake_per_s", "Intake, random delays", "/s"),
            ("jittered_release_per_s", "Release, random delays", "/s"),
        ),
        *beside(
            "intake_vs_limit",
            "herd",
            ("bare_consumer_per_s", "Bare consumer", "/s"),
            ("bare_insert_per_s", "Bare SQLite, insert", "/s"),
            ("bare_producer_per_s", "Bare producer", "/s"),
            ("bare_drain_per_s", "Bare SQLite, read and delete", "/s"),
        ),
    ],
    "With a million waiting": [
        *beside(
            "lateness_p99_ms",
            "waiting",
            ("lateness_p50_ms", "Lateness, median", "ms"),
            ("lateness_max_ms", "Lateness, worst", "ms"),
            ("acknowledged_in_25ms_percent", "Acknowledged within 25 ms, by retryd's count", "%"),
            ("steady_cpu_us", "CPU time for a record, in and out, at 10,000/s", "µs"),
        ),
        Figure(
            "busy_disk_lateness_p99_ms", "waiting", "Lateness on a busy disk, 99th percentile", "ms"
        ),
        *beside(
            "busy_disk_lateness_p99_ms",
            "waiting",
            ("busy_disk_stall_ms", "Longest stall of the loop on it", "ms"),
        ),
        Figure("resume_s", "waiting", "Resuming after a restart", "s"),
    ],
    "Records of 256 bytes": beside(
        None,
        "memory",
        ("small_intake_per_s", "Intake of a million", "/s"),
        ("small_release_per_s", "Release of a million", "/s"),
        ("ten_million_intake_per_s", "Intake of ten million", "/s"),
        ("ten_million_release_per_s", "Release of ten million", "/s"),
        ("small_disk_bytes", "Disk for a record", "B"),
    ),
    "Beside Spring Kafka": beside(
        None,
        "spring",
        ("end_to_end_per_s", "retryd and its Java client", "/s"),
        ("spring_per_s", "Spring, ack mode RECORD", "/s"),
        ("spring_batch_per_s", "Spring, ack mode BATCH", "/s"),
        ("spring_lateness_p99_ms", "Spring's lateness, 99th percentile", "ms"),
        ("end_to_end_rss_mib", "Peak memory of retryd and the application", "MiB"),
        ("spring_rss_mib", "Peak memory of the Spring application", "MiB"),
    ),
    "Order within a key": beside(
        None,
        "ordered",
        ("plain_per_s", "No failure, order off", "/s"),
        ("ordered_per_s", "No failure, order on", "/s"),
        ("ordered_failing_per_s", "1% failing once, order on", "/s"),
        ("spring_blocking_per_s", "1% failing once, Spring's blocking retries", "/s"),
    ),
    "Beside Quartz on MariaDB": [
        *beside(
            None,
            "quartz",
            ("service_per_s", "retryd, in and then out", "/s"),
            ("quartz_per_s", "Quartz, in and then out", "/s"),
            ("quartz_intake_per_s", "Its intake", "/s"),
            ("quartz_release_per_s", "Its release", "/s"),
            ("quartz_cpu_us", "Its CPU time for a record, in and out", "µs"),
        ),
        *beside(
            None,
            "quartz_waiting",
            ("quartz_lateness_p99_ms", "Its lateness, 99th percentile", "ms"),
            ("quartz_disk_bytes", "Its disk for a record", "B"),
            ("quartz_rss_1m_mib", "Its peak memory, a million of 1 KiB", "MiB"),
        ),
        Figure("quartz_rss_mib", "quartz_memory", "Its peak memory, ten million records", "MiB"),
    ],
    "CPU time for a record that succeeds": [
        figure
        for key, name in LANGUAGES.items()
        for figure in (
            Figure(f"{key}_bare_us", "clients", f"{name}, a bare consumer", "µs"),
            Figure(f"{key}_cost_us", "clients", f"{name}, added by the library", "µs"),
        )
    ],
}

FIGURES = {figure.key: figure for section in SECTIONS.values() for figure in section}

# Like for like: (retryd's figure, the peer's, the peer, the subject, whether more is better).
CONTESTS = [
    ("end_to_end_per_s", "spring_per_s", "Spring Kafka with RECORD", "throughput", True),
    ("end_to_end_per_s", "spring_batch_per_s", "Spring Kafka with BATCH", "throughput", True),
    ("lateness_p99_ms", "spring_lateness_p99_ms", "Spring Kafka", "lateness", False),
    ("end_to_end_rss_mib", "spring_rss_mib", "Spring Kafka", "memory in total", False),
    ("service_per_s", "quartz_per_s", "Quartz", "throughput", True),
    ("intake_per_s", "quartz_intake_per_s", "Quartz", "intake", True),
    ("release_per_s", "quartz_release_per_s", "Quartz", "release", True),
    ("lateness_p99_ms", "quartz_lateness_p99_ms", "Quartz", "lateness", False),
    ("disk_bytes", "quartz_disk_bytes", "Quartz", "disk", False),
    ("rss_1m_mib", "quartz_rss_1m_mib", "Quartz", "memory", False),
    ("rss_mib", "quartz_rss_mib", "Quartz", "memory with ten million", False),
]
