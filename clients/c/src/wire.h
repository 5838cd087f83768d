/* A RetryWrapper in memory, and its wire format. Fields that this version does not know are kept
 * as bytes and written back, which pb_decode and pb_encode alone would not do. */
#ifndef RETRYD_WIRE_H
#define RETRYD_WIRE_H

#include "text.h"

enum { RETRYD_FAILURES_MAX = 10 };

struct retryd_header {
    struct retryd_bytes name;
    struct retryd_bytes value;
};

struct retryd_original {
    struct retryd_bytes topic;
    bool has_partition, has_offset, has_timestamp_ms;
    int32_t partition;
    int64_t offset;
    int64_t timestamp_ms;
    struct retryd_bytes key;
    struct retryd_bytes value;
    const struct retryd_header *headers; /* Those named retryd-* are not written. */
    size_t header_count;
    struct retryd_bytes unknown;
};

struct retryd_failure {
    int64_t at_ms;
    struct retryd_bytes type;
    struct retryd_bytes message;
};

/* Borrows everything that it points to. */
struct retryd_wire {
    struct retryd_original original;
    struct retryd_bytes id;
    struct retryd_bytes group;
    struct retryd_bytes target_topic;
    uint64_t delay_ms;
    const uint64_t *remaining_ms;
    size_t remaining_count;
    uint32_t attempt;
    /* Still encoded: the first and the latest ones, leaving room for one more. */
    struct retryd_bytes failures[RETRYD_FAILURES_MAX - 1];
    size_t failure_count;
    struct retryd_bytes request_id;
    uint32_t replays;
    int dead_reason;
    bool has_payload_crc32;
    uint32_t payload_crc32;
    struct retryd_bytes unknown;
};

/* Memory that decoding needs for each byte of input. */
enum { RETRYD_WIRE_SCRATCH = sizeof(uint64_t) + 2 };

/* Decodes a state, leaving out dead_reason and the original's key, value and headers. wire then
 * points into input and into scratch, which is aligned as by malloc. */
bool retryd_wire_decode(struct retryd_bytes input, void *scratch, struct retryd_wire *wire);

/* Encodes wire with one more failure and without payload_crc32. Returns a buffer for the caller to
 * free, or NULL when out of memory. */
void *retryd_wire_encode(const struct retryd_wire *wire, const struct retryd_failure *failure,
                         size_t *size);

#endif
