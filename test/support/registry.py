"""Schema registries: a stand-in with the part of Confluent's API that its Python client and retryd
use, and Apicurio."""

import http.server
import json
import re
import subprocess
import threading
import urllib.parse
import urllib.request
import uuid

from support.broker import free_port
from support.waiting import wait_for


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.asked.append(self.path)
        registry.is_awake.wait()
        if self.headers.get("Authorization") != registry.authorization:
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            answer = registry.route(urllib.parse.urlsplit(self.path).path, body)
            status = 404 if "error_code" in answer else 200
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = answer

    def log_message(self, *arguments):
        pass


class StandIn:
    """While `is_awake` is clear it answers nothing. `tls` is an ssl.SSLContext."""

    def __init__(self, tls=None):
        self.schemas, self.subjects, self.asked = [], {}, []
        self.authorization = None
        self.is_awake = threading.Event()
        self.is_awake.set()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.registry = self
        self.server.handle_error = lambda *_: None  # retryd hangs up at its timeout.
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self.is_awake.set()
        self.server.shutdown()
        self.server.server_close()

    def register(self, subject, schema):
        if schema not in self.schemas:
            self.schemas.append(schema)
        id = self.schemas.index(schema) + 1
        versions = self.subjects.setdefault(subject, [])
        if id not in versions:
            versions.append(id)
        return self.version(subject, versions.index(id) + 1)

    def version(self, subject, version):
        id = self.subjects[subject][version - 1]
        names = {"subject": subject, "version": version, "id": id, "guid": str(uuid.UUID(int=id))}
        return self.schemas[id - 1] | names

    def route(self, path, body):
        if match := re.fullmatch(r"/subjects/([^/]+)(?:/versions(?:/(\d+))?)?", path):
            subject = urllib.parse.unquote(match[1])
            if body:
                return self.register(subject, json.loads(body))
            if subject in self.subjects:
                return self.version(subject, int(match[2]))
            return {"error_code": 40401, "message": "Subject not found"}
        if match := re.fullmatch(r"/schemas/(ids|guids)/([^/]+)(/versions|/ids)?", path):
            id = int(match[2]) if match[1] == "ids" else uuid.UUID(match[2]).int
            if not 0 < id <= len(self.schemas):
                return {"error_code": 40403, "message": "Schema not found"}
            uses = [
                {"subject": subject, "version": ids.index(id) + 1}
                for subject, ids in self.subjects.items()
                if id in ids
            ]
            answers = {"/versions": uses, "/ids": [{"context": ".", "id": id}]}
            return answers.get(match[3], self.schemas[id - 1])
        return {"error_code": 404, "message": "HTTP 404 Not Found"}


class Apicurio:
    def __init__(self, jar):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        options = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        options += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        self.process = subprocess.Popen(["java", *options, "-jar", jar], stdout=subprocess.DEVNULL)
        try:
            wait_for(self.is_ready, "Apicurio to start", 300)
        except BaseException:
            self.stop()
            raise

    def is_ready(self):
        assert self.process.poll() is None, "Apicurio has exited"
        try:
            with urllib.request.urlopen(f"{self.url}/subjects", timeout=60):
                return True
        except OSError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()
