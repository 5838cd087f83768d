from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DEAD_REASON_EXHAUSTED: DeadReason
DEAD_REASON_MALFORMED: DeadReason
DEAD_REASON_NOT_RETRYABLE: DeadReason
DEAD_REASON_REFUSED: DeadReason
DEAD_REASON_UNDELIVERABLE: DeadReason
DEAD_REASON_UNSPECIFIED: DeadReason
DESCRIPTOR: _descriptor.FileDescriptor

class Failure(_message.Message):
    __slots__ = ["at_ms", "message", "type"]
    AT_MS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    at_ms: int
    message: str
    type: str
    def __init__(self, at_ms: _Optional[int] = ..., type: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Header(_message.Message):
    __slots__ = ["name", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    value: bytes
    def __init__(self, name: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ["after", "epoch", "is_marker", "key_hash", "offset", "partition"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    IS_MARKER_FIELD_NUMBER: _ClassVar[int]
    KEY_HASH_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    after: int
    epoch: int
    is_marker: bool
    key_hash: int
    offset: int
    partition: int
    def __init__(self, key_hash: _Optional[int] = ..., epoch: _Optional[int] = ..., partition: _Optional[int] = ..., offset: _Optional[int] = ..., after: _Optional[int] = ..., is_marker: bool = ...) -> None: ...

class Outage(_message.Message):
    __slots__ = ["dependency", "failures", "patience_ms", "since_ms"]
    DEPENDENCY_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_MS_FIELD_NUMBER: _ClassVar[int]
    SINCE_MS_FIELD_NUMBER: _ClassVar[int]
    dependency: str
    failures: int
    patience_ms: int
    since_ms: int
    def __init__(self, dependency: _Optional[str] = ..., since_ms: _Optional[int] = ..., failures: _Optional[int] = ..., patience_ms: _Optional[int] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ["headers", "key", "offset", "partition", "timestamp_ms", "topic", "value"]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_MS_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    headers: _containers.RepeatedCompositeFieldContainer[Header]
    key: bytes
    offset: int
    partition: int
    timestamp_ms: int
    topic: str
    value: bytes
    def __init__(self, topic: _Optional[str] = ..., partition: _Optional[int] = ..., offset: _Optional[int] = ..., timestamp_ms: _Optional[int] = ..., key: _Optional[bytes] = ..., value: _Optional[bytes] = ..., headers: _Optional[_Iterable[_Union[Header, _Mapping]]] = ...) -> None: ...

class RetryWrapper(_message.Message):
    __slots__ = ["attempt", "dead_reason", "delay_ms", "failures", "group", "id", "order", "original", "outage", "payload_crc32", "remaining_ms", "replays", "request_id", "schedule_id", "target_topic"]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    DEAD_REASON_FIELD_NUMBER: _ClassVar[int]
    DELAY_MS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_FIELD_NUMBER: _ClassVar[int]
    OUTAGE_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_CRC32_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MS_FIELD_NUMBER: _ClassVar[int]
    REPLAYS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_ID_FIELD_NUMBER: _ClassVar[int]
    TARGET_TOPIC_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    dead_reason: DeadReason
    delay_ms: int
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    group: str
    id: str
    order: Order
    original: Record
    outage: Outage
    payload_crc32: int
    remaining_ms: _containers.RepeatedScalarFieldContainer[int]
    replays: int
    request_id: str
    schedule_id: str
    target_topic: str
    def __init__(self, original: _Optional[_Union[Record, _Mapping]] = ..., id: _Optional[str] = ..., group: _Optional[str] = ..., target_topic: _Optional[str] = ..., delay_ms: _Optional[int] = ..., remaining_ms: _Optional[_Iterable[int]] = ..., attempt: _Optional[int] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ..., request_id: _Optional[str] = ..., replays: _Optional[int] = ..., dead_reason: _Optional[_Union[DeadReason, str]] = ..., payload_crc32: _Optional[int] = ..., outage: _Optional[_Union[Outage, _Mapping]] = ..., order: _Optional[_Union[Order, _Mapping]] = ..., schedule_id: _Optional[str] = ...) -> None: ...

class DeadReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
