/* One librdkafka handle, served from the loop.
 *
 * librdkafka's threads only write to a descriptor. Everything that they have to say, logs
 * included, is an event that the loop takes from one queue. */
#ifndef SYS_CLIENT_H
#define SYS_CLIENT_H

#include <ev.h>

#include "config/config.h"
#include "io/loop.h"
#include "sys/properties.h"

/* For the files in sys/. */

struct rd_kafka_s;
struct rd_kafka_queue_s;
struct rd_kafka_op_s;

struct client {
    struct rd_kafka_s *handle;
    struct rd_kafka_queue_s *queue;
    int wake_fd;
    ev_io wake;
    struct task pump;
    bool is_consumer;
    char *msk_region; /* NULL unless it signs in with IAM. */
    int64_t cut_short_us, next_run_us;

    /* Returns false for an error that the client should log. Must not close the client. */
    bool (*on_event)(void *context, struct rd_kafka_op_s *event);
    /* After each run of events, which lasts a slice at most. */
    void (*on_batch_end)(void *context, bool is_drained);
    void *context;
};

/* `defaults` and `overrides` are name, value, ..., NULL: the first yield to the user's properties,
 * and the second do not. Set the callbacks first. */
MUST_CHECK int client_open(struct client *client, bool is_consumer, const struct config *config,
                           const char *const *defaults, const char *const *overrides,
                           struct error *err);

/* May block while librdkafka's threads end. Accepts a client that is not open. */
void client_close(struct client *client);

/* The same without blocking, for a loop that goes on. */
void client_retire(struct client *client);

/* What an error code means. librdkafka's words for its own errors say little to an operator. The
 * broker's stand. */
const char *client_explain(int code);

/* "cannot ACTION topic TOPIC", with the error. Each topic has its own turn in the log, so
 * that one's trouble does not hide another's. */
void client_log_topic_trouble(const char *action, const char *topic, int code);

#endif
