/* The protobuf bytes of proto/retry.proto's RetryWrapper, for the daemon and the C client alike.
 * So it needs nothing but libc and nanopb, and never allocates.
 *
 * It walks the fields with nanopb's stream functions and the generated tags. Decoding into the
 * generated structs would copy each payload and drop the unknown fields that must travel on. Text
 * is neither checked nor cleaned here. */
#ifndef WIRE_CODEC_H
#define WIRE_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An optional number that is not set. */
#define RETRYD_ABSENT INT64_MIN

enum {
    RETRYD_DELAYS_MAX = 1000,
    RETRYD_FAILURES_MAX = 10, /* The first and the latest nine. */
    RETRYD_DEPENDENCY_MAX = 128,
    RETRYD_SCHEDULE_ID_MAX = 512,
};

/* Borrowed. data is NULL when absent, which is not the same as empty. */
struct retryd_bytes {
    const void *data;
    size_t size;
};

/* Each `unknown` below is the message as it was read, if that has fields of a later version. */

struct retryd_header {
    struct retryd_bytes name;
    struct retryd_bytes value;
    struct retryd_bytes unknown;
};

struct retryd_original {
    struct retryd_bytes topic;
    int64_t partition, offset, timestamp_ms; /* Each may be RETRYD_ABSENT. */
    struct retryd_bytes key;
    struct retryd_bytes value;
    const struct retryd_header *headers;
    size_t header_count;
    struct retryd_bytes unknown;
};

struct retryd_failure {
    int64_t at_ms;
    struct retryd_bytes type;
    struct retryd_bytes message;
    struct retryd_bytes unknown;
};

struct retryd_outage {
    bool is_set;
    struct retryd_bytes dependency;
    int64_t since_ms;
    uint32_t failures;
    uint64_t patience_ms;
    struct retryd_bytes unknown;
};

struct retryd_order {
    bool is_set;
    uint64_t key_hash, epoch;
    int32_t partition;
    int64_t offset;
    bool is_follower; /* It has `after`. */
    int64_t after;
    bool is_marker;
    struct retryd_bytes unknown;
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
    struct retryd_bytes request_id;
    uint32_t replays;
    uint32_t dead_reason;
    int64_t payload_crc32; /* Or RETRYD_ABSENT. */
    struct retryd_outage outage;
    struct retryd_order order;
    struct retryd_bytes schedule_id;
    struct retryd_bytes unknown;
    size_t failure_count;
    struct retryd_failure failures[RETRYD_FAILURES_MAX];
};

/* Where decoding puts the two lists that have no room in the wire. */
struct retryd_wire_lists {
    uint64_t *remaining_ms; /* For RETRYD_DELAYS_MAX. */
    /* Called for each of the original's headers, in order. May be NULL. */
    void (*add_header)(void *context, const struct retryd_header *header);
    void *context;
};

/* Returns NULL, with wire pointing into input and lists->remaining_ms, or else static text that
 * says what is wrong. A known field of another wire type is wrong: passed over, as protobuf's own
 * runtimes do, a delay would count as none and a value as a tombstone. */
const char *retryd_wire_decode(struct retryd_wire *wire, struct retryd_bytes input,
                               const struct retryd_wire_lists *lists);

/* Returns the encoding's size, and writes that many bytes to out unless it is NULL. */
size_t retryd_wire_encode(const struct retryd_wire *wire, void *out);

/* Makes room for one more failure, and returns it empty. */
struct retryd_failure *retryd_wire_next_failure(struct retryd_wire *wire);

#endif
