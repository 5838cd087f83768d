"""A real broker with rights, passwords and TLS."""

import subprocess

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from support.broker import Broker, free_port
from support.records import admin

PASSWORD = "correct-horse-battery"


def self_signed(folder):
    """Makes a certificate for 127.0.0.1, and returns it and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={folder.name} -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(
        ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1", *files],
        check=True,
        capture_output=True,
    )
    return certificate, key


class SecuredBroker(Broker):
    """Its plain port may do anything. ASTRAY advertises a port that nothing listens on.

    `more_listeners` speak SASL_SSL.
    """

    def __init__(self, folder, more_listeners=(), more_settings=None, **how):
        self.certificate, key = self_signed(folder)
        keystore = folder / "keystore.pem"
        keystore.write_text(key.read_text() + self.certificate.read_text())

        port = free_port()
        names = ("SASL", "TLS", "ASTRAY", "CONTROLLER", *more_listeners)
        self.at = {name: f"127.0.0.1:{free_port()}" for name in names}
        self.at["PLAINTEXT"] = f"127.0.0.1:{port}"
        advertised = self.at | {"ASTRAY": f"127.0.0.1:{free_port()}"}
        login = "org.apache.kafka.common.security"
        settings = {
            "controller.quorum.voters": f"1@{self.at['CONTROLLER']}",
            "listeners": ",".join(f"{n}://{a}" for n, a in self.at.items()),
            "advertised.listeners": ",".join(f"{n}://{a}" for n, a in advertised.items()),
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
            "ASTRAY:PLAINTEXT,SASL:SASL_PLAINTEXT,TLS:SSL"
            + "".join(f",{name}:SASL_SSL" for name in more_listeners),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            "listener.name.sasl.plain.sasl.jaas.config": f"{login}.plain.PlainLoginModule "
            f'required user_retryd="{PASSWORD}";',
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": f"{login}.scram.ScramLoginModule "
            "required;",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
        }
        super().__init__(folder, port, settings | (more_settings or {}), **how)

    def start(self):
        super().start()
        client = admin(self.address)
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
        user = UserScramCredentialUpsertion("retryd", scram, PASSWORD.encode())
        client.alter_user_scram_credentials([user])["retryd"].result()
        return self

    def login(self, mechanism="PLAIN", password=PASSWORD):
        """The [kafka] section of the user retryd."""
        return {
            "bootstrap.servers": self.at["SASL"],
            "security.protocol": "sasl_plaintext",
            "sasl.mechanism": mechanism,
            "sasl.username": "retryd",
            "sasl.password": password,
        }

    def grant(self, kind, name, *operations):
        """Gives the user retryd rights, named as for kafka-acls.sh."""
        client = admin(self.address)
        rights = [
            AclBinding(
                ResourceType[kind.upper()],
                name,
                ResourcePatternType.LITERAL,
                "User:retryd",
                "*",
                AclOperation[operation.replace("Configs", "_Configs").upper()],
                AclPermissionType.ALLOW,
            )
            for operation in operations
        ]
        for future in client.create_acls(rights).values():
            future.result()
