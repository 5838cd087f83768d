/* A Kafka record, borrowed from whoever read or built it. */
#ifndef WIRE_RECORD_H
#define WIRE_RECORD_H

#include "base/slice.h"

/* A partition, offset or timestamp that is not known. */
#define ABSENT INT64_MIN

struct header {
    struct slice name;
    struct slice value;
    struct slice wire; /* The protobuf message that it came from, if that has unknown fields. */
};

struct record {
    struct slice topic;
    int64_t partition;
    int64_t offset;
    int64_t timestamp_ms;
    struct slice key;
    struct slice value;
    const struct header *headers;
    size_t header_count;
    struct slice wire;
    /* From a consumer: why this stands for a whole batch, whose packed bytes are its value. */
    const char *problem;
};

#define RECORD_INIT                                                                                \
    ((struct record){ .partition = ABSENT, .offset = ABSENT, .timestamp_ms = ABSENT })

/* The last or the first header of this name, or NULL. */
const struct header *record_last_header(const struct record *record, const char *name);
const struct header *record_first_header(const struct record *record, const char *name);

/* The last such header's value without surrounding spaces and quotes; absent if there is none. */
struct slice record_header_text(const struct record *record, const char *name);

/* The last such header's value as a decimal number from 0 up; ABSENT if there is no such thing. */
int64_t record_header_number(const struct record *record, const char *name);

/* From the header of that name in any letter case, else from traceparent; absent if neither. */
struct slice record_request_id(const struct record *record, const char *header_name);

/* The CRC-32 of the key, then the value. */
uint32_t record_payload_crc32(const struct record *record);

/* Tells this record from another that might one day stand at the same offset. */
int64_t record_fingerprint(const struct record *record);

/* Whether it is one of the retryd-* headers, which never count as part of the original. */
static inline bool header_is_ours(const struct header *header)
{
    return slice_starts_with(header->name, "retryd-");
}

#endif
