/* libretryd: hands the records that a Kafka consumer fails on to retryd, and moves on.
 *
 * Arguments are borrowed for the call unless a comment says otherwise. A function that can fail
 * returns -1 or NULL and fills in error, which may be NULL. A handle belongs to one thread at a
 * time, and hooks run on the thread that called the library. */
#ifndef RETRYD_H
#define RETRYD_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct retryd_config retryd_config;
typedef struct retryd_consumer retryd_consumer;
typedef struct retryd_publisher retryd_publisher;
typedef struct retryd_record retryd_record;

typedef struct retryd_error {
    char text[512];
} retryd_error;

/* ---- Settings ----
 *
 * A config remembers the first mistake made on it, and whatever is then made from it fails with
 * that error. So neither retryd_config_new nor a setter needs checking: all of them accept NULL. */

/* The default is the own topic wherever libretryd makes the subscription: in the ready loop, and
 * after retryd_publisher_add_topics. Elsewhere nothing may read it, so it has to be chosen. */
typedef enum retryd_destination {
    RETRYD_ORIGINAL_TOPIC = 0,
    RETRYD_OWN_TOPIC = 1, /* TOPIC.GROUP.retry */
} retryd_destination;

enum retryd_flag {
    /* Create the group's own topic even while the policy redelivers to the original one. */
    RETRYD_READ_OWN_TOPIC = 1,
    /* Neither describe nor create topics: start-up then does not wait for the broker. */
    RETRYD_SKIP_TOPIC_CHECKS = 2,
};

/* What a dead letter does to the records behind its key. */
typedef enum retryd_on_dead {
    RETRYD_BLOCK = 0, /* They wait until it is replayed or discarded. */
    RETRYD_SKIP = 1,  /* They go on. */
} retryd_on_dead;

/* Later versions may add events. */
typedef enum retryd_event {
    RETRYD_EVENT_HANDLED = 0,     /* The handler succeeded. */
    RETRYD_EVENT_SKIPPED = 1,     /* Another group's retry was passed over. */
    RETRYD_EVENT_RETRIED = 2,     /* The broker acknowledged a retry. */
    RETRYD_EVENT_DEAD = 3,        /* The broker acknowledged a dead letter. */
    RETRYD_EVENT_HELD = 4,        /* Publishing one of these failed, and will be repeated. */
    RETRYD_EVENT_UNAVAILABLE = 5, /* The broker acknowledged a retry that took no option. */
    RETRYD_EVENT_FOLLOWED = 6,    /* It acknowledged a record that waits behind its key. */
    RETRYD_EVENT_BLOCKED = 7,     /* A partition waits, since too many of its keys are blocked. */
} retryd_event;

/* topic is the one that the record was read from. reason is NULL except for RETRYD_EVENT_HELD. */
typedef void retryd_metrics_hook(retryd_event event, const char *topic, const char *id,
                                 const char *reason, void *opaque);

/* level is syslog's. line has no control characters. */
typedef void retryd_log_hook(int level, const char *line, void *opaque);

/* One call of the handler. Later versions may add members at the end. */
typedef struct retryd_span {
    const char *traceparent, *tracestate; /* The record's headers, or "". */
    int64_t waited_ms;                    /* Since its latest failure, or 0. */
    bool is_over;                         /* The handler has returned. */
    const char *error_type;               /* By then, NULL unless it has failed. */
    void *yours;                          /* NULL at first, and kept for the second call. */
} retryd_span;

/* Called just before the handler, and just after it. */
typedef void retryd_trace_hook(const retryd_record *record, retryd_span *span, void *opaque);

/* Starts with the tiered policy and the prefix "retry". group has 1 to 255 bytes of UTF-8. */
retryd_config *retryd_config_new(const char *group);
void retryd_config_free(retryd_config *config);

/* Sets a librdkafka property for both consuming and publishing. Those that would break the
 * delivery guarantee are refused. */
void retryd_config_set_kafka(retryd_config *config, const char *name, const char *value);

/* Sets the delays to those of "tiered" or "exponential". The latter also chooses the own topic. */
void retryd_config_set_policy(retryd_config *config, const char *name);
/* One retry for each delay: 0 to 1,000 of them. */
void retryd_config_set_delays(retryd_config *config, const int64_t *delays_ms, size_t count);
/* count delays that start at initial_ms and grow by factor, at least 1, up to cap_ms. */
void retryd_config_set_backoff(retryd_config *config, int64_t initial_ms, double factor,
                               int64_t cap_ms, size_t count);
void retryd_config_set_destination(retryd_config *config, retryd_destination destination);
/* Makes retryd_fail with this type a dead letter at once. Up to 64 types. */
void retryd_config_never_retry(retryd_config *config, const char *type);
/* How long a record may wait for what is unavailable before it takes an option. Default: 24 h. */
void retryd_config_set_patience(retryd_config *config, int64_t patience_ms);
/* No record is tried before every earlier one of its key is finished. Needs the ready loop. */
void retryd_config_set_ordered(retryd_config *config, bool ordered);
void retryd_config_set_on_dead(retryd_config *config, retryd_on_dead on_dead);

/* Names the default tiers, PREFIX-act-00h01m and so on, and PREFIX-dlq. */
void retryd_config_set_prefix(retryd_config *config, const char *prefix);
/* The first call replaces the default tiers. Up to 64. */
void retryd_config_add_tier(retryd_config *config, int64_t delay_ms, const char *topic);
void retryd_config_set_dead_letter_topic(retryd_config *config, const char *topic);
/* Default: x-request-id. 1 to 255 bytes. */
void retryd_config_set_request_id_header(retryd_config *config, const char *name);
/* Any of enum retryd_flag, or'ed together. */
void retryd_config_set_flags(retryd_config *config, unsigned flags);

void retryd_config_on_metrics(retryd_config *config, retryd_metrics_hook *hook, void *opaque);
/* Receives librdkafka's log too. Without a hook, lines go to stderr. */
void retryd_config_on_log(retryd_config *config, retryd_log_hook *hook, void *opaque);
void retryd_config_on_trace(retryd_config *config, retryd_trace_hook *hook, void *opaque);

/* ---- A record. What these return lasts as long as the record does. ---- */

/* The record with its key, value and headers. In the ready loop, one from the own topic has the
 * source topic, and the original's partition and offset. */
const rd_kafka_message_t *retryd_record_message(const retryd_record *record);
/* The same on every attempt. */
const char *retryd_record_id(const retryd_record *record);
/* 0 on the first delivery, and after a replay. */
uint32_t retryd_record_attempt(const retryd_record *record);
uint32_t retryd_record_replays(const retryd_record *record);
/* "" when there is none. */
const char *retryd_record_request_id(const retryd_record *record);
/* Where and when the record first stood. A number that is not known is -1. */
const char *retryd_record_topic(const retryd_record *record);
int32_t retryd_record_partition(const retryd_record *record);
int64_t retryd_record_offset(const retryd_record *record);
int64_t retryd_record_timestamp_ms(const retryd_record *record);

/* Each marks the record as failed and returns -1, for a handler to return. type names the kind of
 * error. Either text may be NULL, and need not be valid UTF-8. The last call counts. */
int retryd_fail(retryd_record *record, const char *type, const char *message);
/* A dead letter at once, as for bytes that no deserializer could read. */
int retryd_fail_permanently(retryd_record *record, const char *type, const char *message);
/* Uses up one option of the policy, but waits delay_ms. A negative delay counts as 0. */
int retryd_fail_after(retryd_record *record, int64_t delay_ms, const char *type,
                      const char *message);
/* Something that the handler needs is down: the record waits for it, and takes no option.
 * dependency names it, in up to 128 bytes. NULL or "" says that no record can succeed, and the
 * ready loop then slows down. */
int retryd_fail_unavailable(retryd_record *record, const char *dependency, const char *type,
                            const char *message);

/* ---- The ready loop ---- */

/* The record has failed if the handler returns anything but 0, or has marked it as failed.
 * The record lasts until the handler returns. */
typedef int retryd_handler(retryd_record *record, void *opaque);

/* Checks the topics (1 to 1,000), creates or mends the group's own ones and subscribes. Copies
 * config. Blocks for up to 30 s on each request to the broker. */
retryd_consumer *retryd_consumer_new(const retryd_config *config, const char *const *topics,
                                     size_t topic_count, retryd_handler *handler, void *opaque,
                                     retryd_error *error);

/* Consumes until retryd_consumer_stop, then returns 0. After -1 only closing is left to do. */
int retryd_consumer_run(retryd_consumer *consumer, retryd_error *error);

/* Does one slice of retryd_consumer_run: it takes no further record after 256 of them or 20 ms.
 * Waits up to timeout_ms for something to do; with 0 it never waits for the network, not even in a
 * rebalance. Returns 1 if it did something, so that more may be waiting, 0 if not, or -1.
 * Call it at least every 100 ms or so, also when idle. */
int retryd_consumer_step(retryd_consumer *consumer, int timeout_ms, retryd_error *error);

/* Whether the group has given out its partitions, and ours each have a committed offset. */
bool retryd_consumer_is_ready(const retryd_consumer *consumer);

/* Takes the delays and the destination of config, for records that start a policy from now on.
 * The own topic can be chosen only if it was there, or was created, at start-up. If tiers were
 * added to config, they replace the consumer's. */
int retryd_consumer_set_policy(retryd_consumer *consumer, const retryd_config *config,
                               retryd_error *error);

/* Ends the handling of records. Safe in a signal handler and from any thread. */
void retryd_consumer_stop(retryd_consumer *consumer);

/* Waits up to 10 s for acknowledgements, commits what is safe, leaves the group and frees the
 * consumer, all within 25 s. -1 says that some records will be read again. Accepts NULL.
 * Not to be called from the handler or a hook. */
int retryd_consumer_close(retryd_consumer *consumer, retryd_error *error);

/* ---- The pieces, for your own loop ---- */

/* config and message must outlive the record. */
retryd_record *retryd_record_new(const retryd_config *config, const rd_kafka_message_t *message,
                                 retryd_error *error);
/* Accepts NULL. */
void retryd_record_free(retryd_record *record);
/* Whether this must not be handled: it is another group's retry, or stands in for an ordered
 * record that was discarded. */
bool retryd_record_should_skip(const retryd_record *record);

/* Copies config. Does not wait for the broker. */
retryd_publisher *retryd_publisher_new(const retryd_config *config, retryd_error *error);
/* Does for one topic what retryd_consumer_new does, and adds it and the group's own topic to
 * subscription. Call it for every topic, and read them all from the earliest offset. */
int retryd_publisher_add_topics(retryd_publisher *publisher, const char *topic,
                                rd_kafka_topic_partition_list_t *subscription, retryd_error *error);
/* The same checks, for a loop that names its topics itself. */
int retryd_publisher_prepare(retryd_publisher *publisher, const char *topic, retryd_error *error);
/* Queues the receipt and the wrapper of a failed record, which may then be freed. Refuses while
 * 10,000 wrappers or 32 MiB are unacknowledged: flush, and send it again. */
int retryd_publisher_send(retryd_publisher *publisher, const retryd_record *record,
                          retryd_error *error);
/* Tells retryd that a record has not failed, if it asks: that ends an outage. Call it for each
 * record that is not sent. No flush waits for it. */
void retryd_publisher_send_receipt(retryd_publisher *publisher, const retryd_record *record);
/* Returns 0 once every wrapper sent is acknowledged: only then commit. After -1, which says why,
 * the wrappers stay queued and the next call goes on trying. */
int retryd_publisher_flush(retryd_publisher *publisher, int timeout_ms, retryd_error *error);
/* Drops what is unacknowledged. Accepts NULL. */
void retryd_publisher_free(retryd_publisher *publisher);

/* Queues the wrapper of a failed record on your own producer. Its delivery report carries
 * message_opaque: commit only once that reports an offset and no error. */
int retryd_produce(rd_kafka_t *producer, const retryd_record *record, void *message_opaque,
                   retryd_error *error);
/* Queues the receipt that retryd asks for, if any, and returns how many: 0 or 1. Call it for every
 * record, before retryd_produce. Its delivery report needs no action. */
int retryd_produce_receipt(rd_kafka_t *producer, const retryd_record *record, void *message_opaque);

/* ---- Scheduling ---- */

/* The key, the value and the headers may each be NULL. */
typedef struct retryd_scheduled {
    const char *topic;
    const void *key;
    size_t key_size;
    const void *value;
    size_t value_size;
    const rd_kafka_headers_t *headers;
} retryd_scheduled;

/* Has retryd deliver record at at_ms, in milliseconds since 1970. It replaces what waits under
 * the same id, which may be NULL: 1 to 512 bytes of UTF-8, with no space or quote at either end.
 * Both calls wait up to timeout_ms for the broker. After a timeout they may still take effect. */
int retryd_schedule(retryd_publisher *publisher, const retryd_scheduled *record, int64_t at_ms,
                    const char *id, int timeout_ms, retryd_error *error);
int retryd_cancel(retryd_publisher *publisher, const char *id, int timeout_ms, retryd_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
