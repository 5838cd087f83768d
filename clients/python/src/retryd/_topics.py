"""The checks at start-up, and what a group's own topic must be like."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from retryd._admin import GRACE_S, Admin, Forbidden, NotAllowed
from retryd._errors import SetupError
from retryd._observe import log
from retryd._policy import Destination, check_delay

HEADROOM_BYTES = 64 * 1024
MIN_RETENTION_MS = 14 * 24 * 3_600_000
TIER_NAMES = {60_000: "00h01m", 300_000: "00h05m", 1_800_000: "00h30m", 3_600_000: "01h00m"}
_KEEPING = {"cleanup.policy": "delete", "retention.bytes": "-1"}
_NAME = re.compile(r"(?!\.\.?\Z)[a-zA-Z0-9._-]{1,249}")


def check_name(what: str, topic: str) -> None:
    if not _NAME.fullmatch(topic):
        raise ValueError(
            f"{what} {topic!r} is not a name that Kafka accepts: "
            "1 to 249 ASCII letters, digits, dots, underscores and hyphens"
        )


def tiers(prefix: str, given: Mapping[int, str] | None) -> Mapping[int, str]:
    if not prefix:
        raise ValueError("prefix must not be empty")
    if given is None:
        given = {delay_ms: f"{prefix}-act-{name}" for delay_ms, name in TIER_NAMES.items()}
    if not given:
        raise ValueError("tiers must name at least one topic")
    for delay_ms, topic in given.items():
        check_delay("a tier's delay", delay_ms)
        check_name("the tier topic", topic)
    return given


def source_list(topics: Iterable[str]) -> list[str]:
    sources = [] if isinstance(topics, str) else list(topics)
    if not sources:
        raise ValueError("topics must be a list of at least one name")
    for topic in sources:
        check_name("the topic", topic)
    return sources


def prepare(
    config: Mapping[str, Any], own_topics: Mapping[str, str], destination: Destination
) -> list[str]:
    """own_topics maps each source to the group's own topic. Returns all topics to subscribe to."""
    if destination == "own":
        for own in own_topics.values():
            check_name("the group's own topic", own)
    admin = Admin(config)
    topics = list(own_topics)
    for source, own in own_topics.items():
        partitions = admin.partition_count(source, GRACE_S)
        if not partitions:
            raise SetupError(f"the topic {source} does not exist")
        if destination == "original":
            _refuse_compacted(admin, source)
            if not _may_read(admin, own):
                continue
        if admin.partition_count(own):
            _mend(admin, source, own)
        elif destination == "own":
            _create(admin, source, own, partitions)
            _mend(admin, source, own)  # Fails now, if at all, and not at the next start.
        topics.append(own)
    return list(dict.fromkeys(topics))


def match_partitions(config: Mapping[str, Any], source: str, own: str) -> None:
    """For key order, gives the own topic as many partitions as its source has."""
    admin = Admin(config)
    found = admin.partition_count(own)  # First, since another member may be adding to it.
    wanted = admin.partition_count(source)
    if 0 < found < wanted:
        admin.add_partitions(own, wanted)
        log.info("gave %s the %d partitions of its source", own, wanted)
    elif 0 < wanted < found:
        raise SetupError(
            f"key order pairs the partitions of {source} with those of {own}, "
            f"but they have {wanted} and {found}: add partitions to {source}"
        )


def _refuse_compacted(admin: Admin, source: str) -> None:
    try:
        is_compacted = "compact" in admin.settings(source).get("cleanup.policy", "")
    except Forbidden as error:
        log.warning("assuming that %s is not compacted: %s", source, error)
        return
    if is_compacted:
        raise SetupError(
            f"{source} is compacted, so a late retry would overwrite a newer value: "
            'redeliver to the group\'s own topic, with Policy(..., destination="own")'
        )


def _may_read(admin: Admin, own: str) -> bool:
    """Under the consumer protocol, one forbidden topic would fail the whole subscription."""
    if not _NAME.fullmatch(own):
        return False
    try:
        admin.partition_count(own)
    except Forbidden as error:
        log.info("not reading the group's own topic: %s", error)
        return False
    return True


def _create(admin: Admin, source: str, own: str, partitions: int) -> None:
    wanted = admin.settings(source)
    vital = _KEEPING | _lacking_retention(wanted, {})
    try:
        admin.create(own, partitions, vital | _lacking_room(wanted, {}, HEADROOM_BYTES))
    except NotAllowed:  # A managed service may cap the size at the source's.
        admin.create(own, partitions, vital | _lacking_room(wanted, {}, 0))


def _mend(admin: Admin, source: str, own: str) -> None:
    wanted, found = admin.settings(source), admin.settings(own)
    if changes := _lacking_retention(wanted, found):
        admin.change(own, changes)
        log.info("set %s on %s, so that it keeps its retries", changes, own)
    if unreported := {name: value for name, value in _KEEPING.items() if name not in found}:
        try:
            admin.change(own, unreported)
        except SetupError as error:
            log.warning("the broker leaves settings unreported: %s", error)
    if own != source and (changes := _lacking_room(wanted, found, HEADROOM_BYTES)):
        try:
            admin.change(own, changes)
        except SetupError as error:
            log.warning("a retry of the largest records would be a dead letter: %s", error)
            if capped := _lacking_room(wanted, found, 0):
                with contextlib.suppress(SetupError):
                    admin.change(own, capped)


def _lacking_retention(source: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    changes = {name: value for name, value in _KEEPING.items() if own.get(name, value) != value}
    source_ms, own_ms = (int(settings.get("retention.ms", 0)) for settings in (source, own))
    wanted_ms = -1 if source_ms < 0 else max(source_ms, MIN_RETENTION_MS)  # -1 is for ever.
    if own_ms >= 0 and (wanted_ms < 0 or own_ms < wanted_ms):
        changes["retention.ms"] = str(wanted_ms)
    return changes


def _lacking_room(
    source: Mapping[str, str], own: Mapping[str, str], headroom_bytes: int
) -> dict[str, str]:
    name = "max.message.bytes"
    size_bytes = min(int(source[name]) + headroom_bytes, 2**31 - 1) if name in source else 0
    return {name: str(size_bytes)} if int(own.get(name, 0)) < size_bytes else {}
