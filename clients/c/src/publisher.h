/* Publishes wrappers without waiting for each, and repeats each until the broker acknowledges it.
 */
#ifndef RETRYD_PUBLISHER_H
#define RETRYD_PUBLISHER_H

#include "kafka.h"
#include "wrapper.h"

#include <sys/queue.h>

enum {
    RETRYD_UNACKNOWLEDGED_MAX = 10000,
    RETRYD_UNACKNOWLEDGED_BYTES_MAX = 32 * 1024 * 1024,
};

TAILQ_HEAD(retryd_parcels, retryd_parcel);

/* One partition's unacknowledged wrappers. The publisher keeps it up to date. */
struct retryd_backlog {
    struct retryd_parcels parcels; /* By offset. */
    size_t held_count;             /* Those whose publishing has failed at least once. */
    size_t marked_count;           /* Those that were there at the latest retryd_backlog_mark. */
};

struct retryd_lane {
    struct retryd_kafka kafka; /* Opened on demand, and again after a fatal error. */
    struct retryd_parcels in_flight;
    enum retryd_role role;
    bool is_codec_refused; /* Until the producer is replaced. */
};

struct retryd_publisher {
    retryd_config *config;
    bool reads_own_topics; /* Its consumer has the subscription that we have made. */
    int wake_fds[2];
    /* The broker refuses a batch as a whole, so its records are then tried singly. */
    struct retryd_lane batched, single;
    struct retryd_parcels waiting; /* To be repeated. */
    int64_t next_repeat_ms;
    size_t count;
    size_t size_bytes;
    size_t receipts_in_flight;
    retryd_error hold_reason; /* The latest, until everything is acknowledged. */
    int64_t next_hold_log_ms;
};

/* retryd_publisher_send, whatever the limits, on behalf of backlog, which may be NULL. */
int retryd_publisher_submit(retryd_publisher *publisher, const retryd_record *record,
                            struct retryd_backlog *backlog, int64_t now_ms, retryd_error *error);

/* Takes over wrapper, and repeats it until it is acknowledged or the time is up. Blocks. */
int retryd_publisher_deliver(retryd_publisher *publisher, struct retryd_wrapper *wrapper,
                             int timeout_ms, retryd_error *error);

/* Takes in acknowledgements and repeats what is due, without waiting. Says if there was any. */
bool retryd_publisher_serve(retryd_publisher *publisher);

/* Lends the producer until the publisher is next served. */
rd_kafka_t *retryd_publisher_producer(retryd_publisher *publisher, retryd_error *error);

bool retryd_publisher_is_full(const retryd_publisher *publisher);

/* Sleeps until a byte is written to wake_fds[1], until_ms on the monotonic clock, or 100 ms. */
void retryd_publisher_wait(retryd_publisher *publisher, int64_t until_ms);

/* Empties backlog and stops repeating its wrappers: their records will be read again. */
void retryd_publisher_forget(retryd_publisher *publisher, struct retryd_backlog *backlog);

void retryd_backlog_mark(struct retryd_backlog *backlog);

/* The lowest offset whose wrapper is unacknowledged, or INT64_MAX. */
int64_t retryd_backlog_offset(const struct retryd_backlog *backlog);

#endif
