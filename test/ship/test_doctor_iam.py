"""`retryd doctor` names why there are no AWS credentials. It never gets as far as a broker."""

import pytest

from ship.doctor import Doctor
from ship.issuer import ROLES, SECRET
from support.broker import free_port

REFUSAL = "<Error><Code>AccessDenied</Code><Message>Not authorized</Message></Error>"
EXPIRED = {"AccessKeyId": "a", "SecretAccessKey": SECRET, "Expiration": "2020-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("source", "instead", "cause"),
    [
        ("none", {}, "found no AWS_ACCESS_KEY_ID"),
        ("web identity", {"POST /sts": (403, REFUSAL)}, "403: AccessDenied: Not authorized"),
        ("container", {"GET /container": (200, EXPIRED)}, "expired at 2020-01-01"),
        ("container", {"GET /container": (200, {"SecretAccessKey": SECRET})}, "but no keys"),
        ("instance", {f"GET {ROLES}": (404, "")}, "the instance has no role"),
        ("instance", {"PUT /latest/api/token": (200, "<a b>")}, "not that of EC2"),
    ],
    ids=["none", "refused", "expired", "incomplete", "no role", "a stranger"],
)
def test_the_cause_is_named(make_daemon, issuer, tmp_path, source, instead, cause):
    issuer.instead = instead
    kafka = {"security.protocol": "sasl_ssl", "sasl.mechanism": "AWS_MSK_IAM"}
    daemon = make_daemon({"kafka": kafka | {"bootstrap.servers": f"127.0.0.1:{free_port()}"}})
    doctor = Doctor(daemon, env=issuer.variables(source, tmp_path))
    assert "AWS credentials" in doctor.one("fail", "credentials", cause)["mend"]
    assert SECRET not in doctor.text
