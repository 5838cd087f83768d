/* Sends records and tells what the broker said of each. */
#ifndef IO_PRODUCER_H
#define IO_PRODUCER_H

#include "config/config.h"
#include "wire/record.h"

struct producer;

/* No batch is larger, so a topic that takes this much never refuses one for its size. */
enum { PRODUCER_BATCH_BYTES = 256 * 1024 };

enum send_result {
    SEND_DONE,
    SEND_FAILED,   /* It may or may not have arrived. Try again later. */
    SEND_REFUSED,  /* The broker refuses this very record, sent by itself. */
    SEND_NO_TOPIC, /* As far as the producer knows, which can be some seconds behind. */
};

/* The caller's, until `done` is called: once, from the loop, never from within producer_send. */
struct pending_send {
    void (*done)(struct pending_send *send);
    enum send_result result;
    const char *problem; /* Static text. */
    int32_t partition;
    int64_t offset;
    int64_t append_time_ms; /* By the broker's clock, or ABSENT if the topic does not use it. */
    bool is_declined; /* It has failed by a policy: a throttle, or a gateway's rule on records. */
    GList link;       /* The producer's own. */
};

struct producer *producer_open(const struct config *config, struct error *err);

/* Fails whatever is still on its way, with its `done` called. Accepts NULL. */
void producer_close(struct producer *producer);

/* Copies the record. The caller bounds how much is on its way. A record goes to its partition if
 * that exists, and otherwise by its key. `alone` keeps it out of batches. A record that is refused
 * is tried alone, and with each compression that may help, before it counts as refused. */
void producer_send(struct producer *producer, const struct record *record, bool alone,
                   struct pending_send *send);

/* Fails whatever is still on its way, with its `done` called, and sends no more of it. Must not be
 * called from a `done`. */
void producer_abandon(struct producer *producer);

/* Looks a topic up now, so that its first record need not wait for that. */
void producer_prepare(struct producer *producer, const char *topic);

#endif
