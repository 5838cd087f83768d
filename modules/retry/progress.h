/* Tells all instances what is done, on the progress topic, and merges what they tell.
 *
 * Every instance follows the whole topic, so at a takeover it only has to catch up. Changes go out
 * every 50 ms, and after every 200 of them a whole account. Their keys repeat from there, so
 * compaction keeps the topic in proportion to what waits. */
#ifndef RETRY_PROGRESS_H
#define RETRY_PROGRESS_H

#include "retry/backlog.h"

struct progress_events {
    /* Another store's entry has been merged. */
    void (*heard)(void *context, struct log *log, const struct progress_entry *entry,
                  int64_t at_ms);
    void (*caught_up)(void *context);
};

struct progress *progress_new(struct backlog *backlog, const struct progress_events *events,
                              void *context);

/* Call after the producer and the readers are closed. */
void progress_free(struct progress *progress);

void progress_start(struct progress *progress);
void progress_sweep(struct progress *progress);

/* These change the log's account, and have that told. */
void progress_finish(struct progress *progress, struct log *log, int64_t from, int64_t to);
void progress_make_due(struct progress *progress, struct log *log, int64_t offset);

/* Something else in the account, or its `holds`, has changed. */
void progress_note(struct progress *progress, struct log *log);

/* Tells all that has changed without waiting, and returns a ticket for the two below. */
int64_t progress_ask(struct progress *progress);

/* Whether the broker has all that had changed by then. */
bool progress_is_written(const struct progress *progress, int64_t ticket);

/* Whether that has been read back, and with it all that others wrote before. Both turn true as well
 * if the topic cannot be used: when in doubt, repeat. */
bool progress_has_caught_up(const struct progress *progress, int64_t ticket);

/* Whether the broker is slow to take what was told. A crash would repeat all that is delivered
 * meanwhile, so deliveries wait, but not for a topic that stays out of reach. */
bool progress_is_lagging(const struct progress *progress);

/* Whether it has read the topic to its end at least once. */
bool progress_is_followed(const struct progress *progress);

/* Why the topic cannot be used, or NULL. */
const char *progress_problem(const struct progress *progress);

#endif
