/* Makes the waiting records that a filter accepts due now, or cancels them. Either is done only
 * once Kafka has it, so that it holds through a takeover. */
#ifndef RETRY_WAITING_CHANGE_H
#define RETRY_WAITING_CHANGE_H

#include "retry/retry.h"
#include "retry/search.h"

enum { CHANGE_ITEMS_MAX = 1000 };

struct waiting_change {
    struct search search; /* Read its filter, and optionally set its snapshot. */
    bool is_cancel, is_dry_run;
    const char *by;
    /* Called once, from the loop, unless the instance closes first. */
    void (*on_done)(void *context);
    void *context;

    int64_t matched, changed;
    int64_t left;         /* On their way already. */
    int64_t paused;       /* Of a release: due now, but held by a pause. */
    json_t *items;        /* {id, outcome} for the first CHANGE_ITEMS_MAX. */
    json_t *snapshot;     /* After a dry run: with it, a change takes no later arrival. */
    struct error problem; /* Empty unless it stopped short. */

    /* Its own. */
    struct retry *retry;
    int64_t now_ms, ticket, deadline_ms;
    int cancellations; /* Under way. */
    bool is_searched;
    GHashTable *overflowing; /* The ids of the queues whose overflow it has changed. */
    struct task step;
};

/* Call it with the members above the first gap set. */
void waiting_change_start(struct waiting_change *change, struct retry *retry);

/* Accepts one that was never started. */
void waiting_change_clear(void *change);

#endif
