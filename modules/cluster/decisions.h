/* What operators have decided: follows the state topic into the store, and writes to it.
 *
 * A decision takes effect only by being read back from Kafka, whichever instance made it. It covers
 * the records that came before it, by the brokers' timestamps. */
#ifndef CLUSTER_DECISIONS_H
#define CLUSTER_DECISIONS_H

#include "cluster/instance.h"
#include "wire/decision.h"

/* How long a decision that the broker has taken may take to come back. */
enum { DECISIONS_READ_BACK_MS = 30000 };

struct decisions_events {
    /* The state topic has been read to its end, for the first time since the start. */
    void (*on_current)(void *context);
    /* Since then, this pause may have been made or lifted, and the store has that. */
    void (*on_pause)(void *context, const char *name);
    /* The store has new decisions, or has lost some. `kinds` has a bit for each of theirs. */
    void (*on_change)(void *context, unsigned kinds);
    /* The deaths of a dead letter up to `covers_ms` are resolved. It is called within the
     * transaction that stores this. */
    void (*on_resolved)(void *context, const char *name, int64_t covers_ms);
};

/* Borrows the events. */
struct decisions *decisions_open(struct instance *instance, const struct decisions_events *events,
                                 void *context, struct error *err);

/* Fails those that are still under way. Close the producer before, and instance->readers after.
 * Accepts NULL. */
void decisions_close(struct decisions *decisions);

void decisions_start(struct decisions *decisions);

/* Looks for new partitions, and writes again what the state topic has lost or is about to. */
void decisions_sweep(struct decisions *decisions);

bool decisions_are_current(const struct decisions *decisions);

/* `problem` is NULL once the decision is in effect here. */
typedef void decisions_callback(void *context, const char *problem);

/* Writes a decision, or with a NULL value ends one that can be undone. Takes over the value. Calls
 * back once, from the loop. */
void decisions_make(struct decisions *decisions, enum decision_kind kind, const char *name,
                    json_t *value, decisions_callback *callback, void *context);

/* Calls back once all that is on the state topic now is in effect here. */
void decisions_catch_up(struct decisions *decisions, decisions_callback *callback, void *context);

/* What was written to one of retryd's topics before this time is to be copied forward now, lest it
 * expire. 0 if the topic keeps records for ever. */
int64_t decisions_copy_before_ms(const struct decisions *decisions, const char *topic);

/* Whether a cancellation covers the attempt that has this Kafka timestamp on its retry topic: 1 or
 * 0, or -1 if the store failed, which shows at db_check or db_commit. */
int decisions_cancel_covers(struct decisions *decisions, const struct wrapper *wrapper,
                            int64_t arrived_ms);

/* The partition's records below this offset have left Kafka, so the decisions about them can go.
 * The owner of a retry partition says so at each sweep. */
void decisions_expire_below(struct decisions *decisions, const char *topic, int32_t partition,
                            int64_t low_offset);

#endif
