/* The RetryWrapper of proto/retry.proto, as a view of bytes that live elsewhere. */
#ifndef WIRE_WRAPPER_H
#define WIRE_WRAPPER_H

#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "wire/codec.h"
#include "wire/record.h"

enum {
    WRAPPER_ID_MAX = 2048,
    WRAPPER_GROUP_MAX = 1024,
    WRAPPER_REQUEST_ID_MAX = 256,
    WRAPPER_FAILURES_MAX = 10, /* The first and the latest nine. */
    FAILURE_TYPE_MAX = 256,
    FAILURE_MESSAGE_MAX = 2048,
    SUMMARY_KEY_MAX = 256, /* How much of a key a list shows. */
};

/* The values of DeadReason. */
enum dead_reason {
    DEAD_UNSPECIFIED,
    DEAD_EXHAUSTED,
    DEAD_NOT_RETRYABLE,
    DEAD_MALFORMED,
    DEAD_REFUSED,
    DEAD_UNDELIVERABLE,
    DEAD_REASON_COUNT,
};

struct failure {
    int64_t at_ms;
    struct slice type;
    struct slice message;
    struct slice wire;
};

struct wrapper {
    struct record original;
    struct slice id;
    struct slice group;
    struct slice target_topic;
    uint64_t delay_ms;
    uint32_t attempt;
    size_t failure_count;
    struct failure failures[WRAPPER_FAILURES_MAX];
    struct slice request_id;
    uint32_t replays;
    uint32_t dead_reason;
    int64_t payload_crc32; /* Or ABSENT. */
    struct retryd_outage outage;
    struct retryd_order order;
    struct slice schedule_id;
    struct slice wire;
    GArray *headers;  /* Backs original.headers. */
    GPtrArray *owned; /* What wrapper_keep was given. */
    struct delays remaining;
};

/* Every wrapper starts with wrapper_init or wrapper_decode, and ends with wrapper_clear. */
void wrapper_init(struct wrapper *wrapper);
void wrapper_clear(struct wrapper *wrapper);

/* Borrows `bytes`. Fails, with the cause, unless they hold a wrapper that names a topic. */
MUST_CHECK int wrapper_decode(struct wrapper *wrapper, struct slice bytes, struct error *err);

/* Replaces the contents of `out`. Strings are written as valid UTF-8 whatever they hold. */
void wrapper_encode(const struct wrapper *wrapper, GString *out);

/* Takes over allocated text, and returns a slice of it that lives as long as the wrapper. */
struct slice wrapper_keep(struct wrapper *wrapper, char *text);
struct slice wrapper_keep_bytes(struct wrapper *wrapper, GString *bytes);

void wrapper_add_header(struct wrapper *wrapper, const struct header *header);
void wrapper_clear_headers(struct wrapper *wrapper);

/* Makes room for one more failure, and returns it empty. */
struct failure *wrapper_next_failure(struct wrapper *wrapper);

/* Appends to the history, with the text cleaned and cut to its limits. */
void wrapper_add_failure(struct wrapper *wrapper, int64_t at_ms, struct slice type,
                         struct slice message);

/* Sets the id to TOPIC:PARTITION:OFFSET:TIMESTAMP:GROUP of `first_read`. */
void wrapper_name_after(struct wrapper *wrapper, const struct record *first_read);

void wrapper_set_request_id(struct wrapper *wrapper, struct slice request_id);

static inline struct slice wrapper_target(const struct wrapper *wrapper)
{
    return wrapper->target_topic.size > 0 ? wrapper->target_topic : wrapper->original.topic;
}

static inline struct slice wrapper_dependency(const struct wrapper *wrapper)
{
    return (struct slice){ wrapper->outage.dependency.data, wrapper->outage.dependency.size };
}

/* The fields that a log line about a record has. */
json_t *wrapper_log_fields(const struct wrapper *wrapper);

/* "EXHAUSTED" and so on. A reason from a later version is "UNSPECIFIED". */
const char *dead_reason_name(uint32_t reason);

#endif
