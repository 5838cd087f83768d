"""What docs/security.md says, in a form that the tests can apply."""

import re

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from support.broker import ROOT
from support.records import admin
from support.waiting import wait_for

KEY_PASSWORD = "k3y-9f2c41"
SASL_PASSWORD = "s4sl ;7be0 #d5"  # With what would start a comment in any other value.
SECTIONS = dict(
    part.split("\n", 1)
    for part in re.split(r"(?m)^#+ ", (ROOT / "docs/security.md").read_text())[1:]
)


def example(heading, certificates):
    """The keys of the ini example under a heading."""
    text = SECTIONS[heading].split("[kafka]\n")[1].split("```")[0]
    text = text.replace("/etc/retryd", str(certificates))
    text = text.replace("KEY_PASSWORD", KEY_PASSWORD).replace("SASL_PASSWORD", SASL_PASSWORD)
    return dict(line.split(" = ", 1) for line in text.splitlines())


def rights(heading):
    """(resource, name, operation) for each right in the table under a heading."""
    rows = re.findall(r"(?m)^\| (Group|Topic) \| `?(.+?)`? \| (.+?) \|", SECTIONS[heading])
    assert rows
    return [(kind, name, one) for kind, name, several in rows for one in several.split(", ")]


def revoke(brokers, topic, operation):
    """Takes away one operation on a topic, or with "Any" all."""
    which = AclBindingFilter(
        ResourceType.TOPIC,
        topic,
        ResourcePatternType.LITERAL,
        None,
        None,
        AclOperation[operation.upper()],
        AclPermissionType.ANY,
    )
    client = admin(brokers)
    assert client.delete_acls([which])[which].result()
    wait_for(lambda: not client.describe_acls(which).result(), "the ACLs to go")


def grant(brokers, prefix, granted, principal="User:retryd"):
    """Grants rights on one test's topics: PREFIX_in is adopted, and PREFIX_out* are targets."""
    names = {"each target": f"{prefix}_out*", "each adopted topic": f"{prefix}_in"}
    bindings = []
    for kind, listed, operation in granted:
        name = names.get(listed, listed.replace("retry", prefix))
        bindings.append(
            AclBinding(
                ResourceType[kind.upper()],
                name.removesuffix("*"),
                ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
                principal,
                "*",
                AclOperation[re.sub(r"\B([A-Z])", r"_\1", operation).upper()],
                AclPermissionType.ALLOW,
            )
        )
    client = admin(brokers)
    for creation in client.create_acls(bindings).values():
        creation.result()
    anything = AclBindingFilter(
        ResourceType.ANY,
        None,
        ResourcePatternType.ANY,
        principal,
        None,
        AclOperation.ANY,
        AclPermissionType.ANY,
    )
    wait_for(lambda: set(bindings) <= set(client.describe_acls(anything).result()), "the ACLs")
