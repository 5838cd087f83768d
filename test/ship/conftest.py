"""The stand-ins that issue tokens and credentials."""

import os

import pytest

from ship.issuer import REGION, Issuer


@pytest.fixture(scope="session")
def running_issuer(tmp_path_factory):
    issuer = Issuer(tmp_path_factory.mktemp("issuer"))
    yield issuer
    issuer.close()


@pytest.fixture
def issuer(running_issuer, monkeypatch, tmp_path):
    """Hides the user's own AWS settings, and points every endpoint at the stand-in."""
    running_issuer.reset()
    for name in list(os.environ):
        if name.startswith(("AWS_", "SSL_CERT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    variables = {
        "HOME": tmp_path,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL_STS": f"{running_issuer.https}/sts",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{running_issuer.http}/",
        "AWS_EC2_METADATA_DISABLED": "true",
        "SSL_CERT_FILE": running_issuer.certificate,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return running_issuer
