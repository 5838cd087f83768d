/* Follows the state topic and the dead-letter topic into the store, on every instance alike.
 *
 * A decision takes effect only by being read back from Kafka, whichever instance made it. */
#ifndef DEAD_JOURNAL_H
#define DEAD_JOURNAL_H

#include "cluster/instance.h"
#include "wire/decision.h"

struct journal *journal_open(struct instance *instance, struct error *err);

/* Fails the decisions that are still under way. Accepts NULL. */
void journal_close(struct journal *journal);

void journal_start(struct journal *journal);

/* Looks for new partitions, trims the resolved head of the dead-letter topic, and deletes the
 * decisions whose records have left Kafka. */
void journal_sweep(struct journal *journal);

/* Whether the state topic has been read to its end since the start. */
bool journal_is_current(const struct journal *journal);

/* How many records of the dead-letter topic have yet to be indexed, and whether that is for lack
 * of room: dead letters may take half of the store. */
int64_t journal_unindexed(struct journal *journal);
bool journal_is_full(const struct journal *journal);

/* Whether it is catching up on the dead-letter topic, as after a start or once there is room again.
 * Records that have only just come do not count. */
bool journal_is_behind(struct journal *journal);

bool journal_is_cancelled(struct journal *journal, const struct wrapper *wrapper);

/* `problem` is NULL once the decision is in effect here. */
typedef void journal_callback(void *context, const char *problem);

/* Writes a decision, or with a NULL value deletes it. Takes over the value. Calls back once, from
 * the loop. */
void journal_decide(struct journal *journal, enum decision_kind kind, const char *name,
                    json_t *value, journal_callback *callback, void *context);

#endif
