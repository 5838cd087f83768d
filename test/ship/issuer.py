"""Stand-ins on loopback for an OIDC provider, for AWS's sources of credentials, and for MSK's check
of a token."""

import base64
import hashlib
import hmac
import json
import secrets
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

from support.secured import self_signed

REGION = "eu-west-1"
SECRET = "hush"  # A part of everything that must stay out of a log.
CLIENT_SECRET, IDENTITY, AGENT_TOKEN, SESSION = (f"{SECRET}-{n}" for n in range(4))
ROLES = "/latest/meta-data/iam/security-credentials/"


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def signature(secret, host, query):
    """Signature Version 4 of a presigned GET."""
    scope = query["X-Amz-Credential"].split("/", 1)[1]
    pairs = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
    request = f"GET\n/\n{pairs}\nhost:{host}\n\nhost\n{hashlib.sha256().hexdigest()}"
    hashed = hashlib.sha256(request.encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{hashed}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        issuer = self.server.issuer
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, answer = issuer.answer(f"{self.command} {self.path}", self.headers, body)
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = serve

    def log_message(self, *arguments):
        pass


class Issuer:
    """Listens at `http` and `https`. What it issues lasts `life_s`."""

    def __init__(self, folder):
        self.certificate, self.key = self_signed(folder)
        modulus = self.openssl("rsa", "-noout", "-modulus", "-in").strip().split(b"=")[1]
        public = {"kty": "RSA", "kid": "1", "e": "AQAB", "n": encode(base64.b16decode(modulus))}
        self.jwks = folder / "jwks.json"
        self.jwks.write_text(json.dumps({"keys": [public]}))
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, self.key)
        self.servers[1].socket = tls.wrap_socket(self.servers[1].socket, server_side=True)
        self.http = f"http://127.0.0.1:{self.servers[0].server_port}"
        self.https = f"https://127.0.0.1:{self.servers[1].server_port}"
        self.is_answering = threading.Event()
        self.reset()
        for server in self.servers:
            server.issuer = self
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

    def reset(self):
        self.life_s = 10
        self.keys = {}  # From an id to its secret, session token and expiry.
        self.requests = []
        self.expiries = []  # Of all that it has issued.
        self.admitted = []  # The id in each token that MSK's check let in.
        self.instead = {}  # Answers, by request.
        self.is_answering.set()

    def close(self):
        self.is_answering.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def openssl(self, *arguments, **how):
        return subprocess.check_output(["openssl", *arguments, self.key], **how)

    def next_expiry(self):
        self.expiries.append(int(time.time()) + self.life_s)
        return self.expiries[-1]

    def jwt(self, audience):
        claims = {
            "sub": "retryd",
            "aud": audience,
            "iat": int(time.time()),
            "exp": self.next_expiry(),
        }
        parts = ({"alg": "RS256", "kid": "1"}, claims)
        text = ".".join(encode(json.dumps(part).encode()) for part in parts)
        return f"{text}.{encode(self.openssl('dgst', '-sha256', '-sign', input=text.encode()))}"

    def credentials(self, token_name="Token"):
        key_id, secret = f"ASIA{secrets.token_hex(8)}", f"{SECRET}/{secrets.token_hex(16)}+"
        token, expiry = (
            SECRET + base64.b64encode(secrets.token_bytes(800)).decode(),
            self.next_expiry(),
        )
        self.keys[key_id] = (secret, token, expiry)
        until = f"{datetime.fromtimestamp(expiry, UTC):%FT%TZ}"
        return {
            "AccessKeyId": key_id,
            "SecretAccessKey": secret,
            token_name: token,
            "Expiration": until,
        }

    def verify(self, token):
        """Answers with when the token ends, in epoch milliseconds."""
        url = urlsplit(base64.urlsafe_b64decode(f"{token}==").decode())
        query = dict(parse_qsl(url.query))
        given, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
        key_id, _, *scope = query["X-Amz-Credential"].split("/")
        secret, session, expiry = self.keys.get(key_id, ("", None, 0))
        signed = datetime.fromisoformat(query["X-Amz-Date"]).timestamp()
        expiry = min(expiry, signed + int(query["X-Amz-Expires"]))
        if (
            (url.netloc, query["Action"])
            != (f"kafka.{REGION}.amazonaws.com", "kafka-cluster:Connect")
            or scope != [REGION, "kafka-cluster", "aws4_request"]
            or (given, session)
            != (signature(secret, url.netloc, query), query.get("X-Amz-Security-Token"))
            or expiry <= time.time()
        ):
            return 403, ""
        self.admitted.append(key_id)
        return 200, str(int(expiry * 1000))

    def answer(self, request, headers, body):
        if request == "POST /verify":
            return self.verify(body)
        self.requests.append(request)
        self.is_answering.wait()
        if request in self.instead:
            return self.instead[request]
        form = dict(parse_qsl(body))
        login = "Basic " + base64.b64encode(f"retryd:{CLIENT_SECRET}".encode()).decode()
        has_session = headers["X-aws-ec2-metadata-token"] == SESSION
        match request:
            case "POST /token" if headers["Authorization"] == login:
                assert form["grant_type"] == "client_credentials"
                return 200, {"access_token": self.jwt(form["scope"]), "token_type": "Bearer"}
            case "POST /token":
                return 401, {"error": "invalid_client"}
            case "POST /sts" if form["WebIdentityToken"] == IDENTITY:
                members = self.credentials("SessionToken").items()
                xml = "".join(f"\n  <{name}>{value}</{name}>" for name, value in members)
                return 200, f"<Response><Credentials>{xml}</Credentials></Response>"
            case "GET /container" if headers["Authorization"] == AGENT_TOKEN:
                return 200, self.credentials()
            case "PUT /latest/api/token" if headers["X-aws-ec2-metadata-token-ttl-seconds"]:
                return 200, SESSION
            case _ if has_session and request == f"GET {ROLES}":
                return 200, "role"
            case _ if has_session and request == f"GET {ROLES}role":
                return 200, {"Code": "Success"} | self.credentials()
        return 403, ""

    def oidc(self):
        """The [kafka] keys of a login with client credentials."""
        return {
            "security.protocol": "sasl_ssl",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": f"{self.https}/token",
            "sasl.oauthbearer.client.id": "retryd",
            "sasl.oauthbearer.client.secret": CLIENT_SECRET,
            "sasl.oauthbearer.scope": "kafka",
        }

    def variables(self, source, folder):
        """What makes retryd take AWS credentials from one source. Its files go in the folder."""
        (folder / "identity").write_text(IDENTITY)
        (folder / "agent").write_text(f"{AGENT_TOKEN}\n")
        return {
            "web identity": {
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(folder / "identity"),
                "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/retryd",
            },
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.http}/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(folder / "agent"),
            },
            "instance": {"AWS_EC2_METADATA_DISABLED": "false"},
            "none": {},
        }[source]
