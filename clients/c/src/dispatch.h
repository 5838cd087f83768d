/* Takes each record that is read to the handler, or past it, once its turn and the pace allow. */
#ifndef RETRYD_DISPATCH_H
#define RETRYD_DISPATCH_H

#include "assignment.h"
#include "pace.h"

enum { RETRYD_TOPICS_MAX = 1000 };

struct retryd_dispatcher {
    struct retryd_assignment *assignment;
    retryd_publisher *publisher;
    retryd_handler *handler;
    void *opaque;
    retryd_error *failure; /* Where it says that the consumer cannot go on. */

    struct {
        rd_kafka_topic_t *own, *source;
    } topics[RETRYD_TOPICS_MAX];
    size_t topic_count;

    struct retryd_pace pace;
    int64_t paced_until_ms; /* When the record that last met the pace may start. */
    int64_t next_stray_log_ms, next_blocked_log_ms;
    bool has_blamed_service;
};

/* Takes over an event that has a record. */
void retryd_dispatch_record(struct retryd_dispatcher *dispatcher, rd_kafka_event_t *event);

/* Takes the place where a partition ends, for now. */
void retryd_dispatch_end(struct retryd_dispatcher *dispatcher,
                         const rd_kafka_topic_partition_t *end);

/* Deals with one arrival that has had to wait. Returns false if none can go yet. */
bool retryd_dispatch_waiting(struct retryd_dispatcher *dispatcher);

#endif
