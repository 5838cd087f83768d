"""Stands before a real broker, and injects the answers that no setting of Apache Kafka gives."""

import collections
import contextlib
import io
import socket
import socketserver
import struct
import threading
import time

PRODUCE, FETCH, OFFSET_COMMIT, API_VERSIONS, DESCRIBE_CONFIGS = 0, 1, 8, 18, 32
UNKNOWN_SERVER_ERROR, UNSUPPORTED_FOR_MESSAGE_FORMAT, POLICY_VIOLATION = -1, 43, 44
FORBIDDEN = b"against-the-rules"
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
# The versions that it reads, which have no variable-length numbers.
NEWEST = {PRODUCE: 7, OFFSET_COMMIT: 7, DESCRIBE_CONFIGS: 3}
BATCH_CRC, BATCH_CODEC = 17, 22
SOURCE_DEFAULT = 5


class Frame(io.BytesIO):
    def take(self, form):
        return struct.unpack(f">{form}", self.read(struct.calcsize(f">{form}")))

    def text(self):
        return self.read(max(*self.take("h"), 0)).decode()

    def partitions(self):
        """Yields each topic and partition number. The caller reads on to the next."""
        for _ in range(*self.take("i")):
            topic = self.text()
            for _ in range(*self.take("i")):
                yield topic, *self.take("i")

    def put(self, at, form, value):
        struct.pack_into(f">{form}", self.getbuffer(), at, value)

    def hide_setting(self, name):
        """Turns it into a default of the broker's, under a name that nobody knows."""
        if (at := self.getvalue().find(struct.pack(">h", len(name)) + name)) >= 0:
            self.seek(at + 2)
            self.write(name.upper())
            self.text()
            self.put(self.tell() + 1, "b", SOURCE_DEFAULT)


def relay(source, sink, change):
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            frame = Frame(stream.read(int.from_bytes(head, "big")))
            change(frame)
            sink.sendall(head + frame.getvalue())
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.asked = {}
        with socket.create_connection(("127.0.0.1", self.server.broker_port)) as broker:
            back = threading.Thread(target=relay, args=(broker, self.request, self.on_answer))
            back.start()
            relay(self.request, broker, self.on_request)
            back.join()

    def on_request(self, frame):
        key, version, number = frame.take("hhi")
        frame.text()
        self.asked[number] = key, version, self.refuse(frame) if key == PRODUCE else None
        if key == OFFSET_COMMIT:
            self.server.commits[frame.text()].append(time.monotonic())

    def refuse(self, frame):
        """Spoils the checksum of each batch that must not be stored. Returns their errors."""
        errors = {}
        frame.text()
        frame.take("hi")
        for topic, partition in frame.partitions():
            start = frame.tell() + 4
            batch = frame.read(*frame.take("i"))
            if topic in self.server.throttled or (FORBIDDEN in batch and "dlq" not in topic):
                errors[topic, partition] = POLICY_VIOLATION
            elif CODECS[batch[BATCH_CODEC] & 7] not in self.server.codecs:
                errors[topic, partition] = UNSUPPORTED_FOR_MESSAGE_FORMAT
            else:
                continue
            self.server.refusals += 1
            frame.put(start + BATCH_CRC, "B", batch[BATCH_CRC] ^ 1)
        return errors

    def on_answer(self, frame):
        key, version, errors = self.asked.pop(*frame.take("i"))
        if key == FETCH:
            self.server.fetches_go.wait()
        elif key == API_VERSIONS and frame.take("h") == (0,):
            for _ in range(frame.take("B")[0] - 1 if version >= 3 else frame.take("i")[0]):
                api, _, newest = frame.take("hhh")
                frame.put(frame.tell() - 2, "h", min(newest, NEWEST.get(api, newest)))
                frame.read(version >= 3)
        elif key == PRODUCE:
            for place in frame.partitions():
                if place in errors:
                    frame.put(frame.tell(), "h", errors[place])
                frame.take("hqqq")
        elif key == DESCRIBE_CONFIGS:
            if self.server.fails_to_describe:
                frame.put(12, "h", UNKNOWN_SERVER_ERROR)
            for name in self.server.unreported:
                frame.hide_setting(name)


class Gateway(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, broker_port):
        super().__init__(("127.0.0.1", 0), Connection)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.broker_port = broker_port
        self.fetches_go = threading.Event()
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.fetches_go.set()
        self.codecs = CODECS
        self.throttled = set()  # Topics.
        self.unreported = []  # Topic settings, as bytes.
        self.fails_to_describe = False
        self.refusals = 0
        self.commits = collections.defaultdict(list)  # Their times, by group.

    def expect_few_commits(self, group, keep_busy):
        """Calls keep_busy for some seconds, in which the group may commit four times a second."""
        began = time.monotonic()
        while time.monotonic() - began < 5:
            keep_busy()
        count = sum(at >= began for at in self.commits[group])
        assert count <= 4 * (time.monotonic() - began) + 2
        assert self.commits[group]
