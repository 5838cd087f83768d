/* Counts what waits on this instance, a slice at a time. */
#ifndef RETRY_WAITING_COUNT_H
#define RETRY_WAITING_COUNT_H

#include "base/counters.h"
#include "retry/backlog.h"
#include "wire/scope.h"

enum { OVERDUE_AFTER_MS = 2000, UPCOMING_MINUTES = 60 };

/* Each does what the one before does, and more. */
enum count_depth { COUNT_HEADS, COUNT_OVERDUE, COUNT_UPCOMING };

struct waiting {
    int64_t count;
    int64_t overdue;
    int64_t next_due_ms; /* Or NEVER. */
    const char *problem; /* Why the last send failed, or NULL. */
};

struct waiting_count {
    int64_t now_ms;
    struct waiting total;
    int64_t oldest_due_ms; /* Of held records too, which `next_due_ms` and `overdue` leave out. */
    int64_t upcoming[UPCOMING_MINUTES]; /* What falls due in each minute from now_ms. */

    struct backlog *backlog;
    enum count_depth depth;
    GHashTable *by_tally;
    GArray *queue_ids;
    guint queue_index; /* Where it stands. */
    int64_t from_ms;
};

void waiting_count_init(struct waiting_count *count, struct backlog *backlog,
                        enum count_depth depth);

/* Before the first step: leaves out what is not in the scope. */
void waiting_count_narrow(struct waiting_count *count, struct scope scope);

void waiting_count_clear(void *count);

/* Returns true when it is complete. It ends early if the store fails. */
bool waiting_count_step(struct waiting_count *count);

struct waiting waiting_count_of(const struct waiting_count *count, const struct tally *tally);

#endif
