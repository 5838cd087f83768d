/* Makes the waiting records that a filter accepts due now, or cancels them. Either is done only
 * once Kafka has it, so that it holds through a takeover. */
#ifndef RETRY_WAITING_CHANGE_H
#define RETRY_WAITING_CHANGE_H

#include "retry/retry.h"
#include "retry/search.h"

struct waiting_change {
    struct search search; /* Set its filter, and optionally its snapshot. */
    bool is_cancel, is_dry_run;
    const char *by;
    /* Called once, from the loop, unless the instance closes first. */
    void (*on_done)(void *context);
    void *context;

    int64_t matched, changed;
    json_t *snapshot;     /* After a dry run: with it, a change takes no later arrival. */
    struct error problem; /* Empty unless it stopped short. */

    /* Its own. */
    struct retry *retry;
    int64_t now_ms, ticket, deadline_ms;
    int cancellations; /* Under way. */
    bool is_searched;
    struct task step;
};

/* Call it with the members above the first gap set. */
void waiting_change_start(struct waiting_change *change, struct retry *retry);

/* Accepts one that was never started. */
void waiting_change_clear(void *change);

#endif
