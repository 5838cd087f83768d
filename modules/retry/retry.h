/* The way of a waiting record, wired together.
 *
 *   group      gets partitions, and takeover finds where each stands
 *   unassigned makes sure that every partition has gone to some instance
 *   intake     stores what is read from them; overflow fetches what had no room
 *   backlog    has the blocks, in a queue for each log and route
 *   release    picks what is due, and delivery sends it
 *   outages    has the gates; followers sends what waits behind a key; renewal keeps both in Kafka
 *   schedules  replaces and cancels by id; log_ends proves that no cancel is still unread
 *   progress   tells all instances what is done; copies decides who sends what Kafka has lost */
#ifndef RETRY_RETRY_H
#define RETRY_RETRY_H

#include "retry/group.h"
#include "retry/release.h"
#include "retry/renewal.h"

struct retry {
    struct routes *routes;
    struct backlog *backlog;
    struct progress *progress;
    struct deliveries *deliveries;
    struct release *release;
    struct outages *outages;
    struct followers *followers;
    struct renewal *renewal;
    struct intake *intake;
    struct overflow *overflow;
    struct log_ends *log_ends;
    struct group *group;
    struct unassigned *unassigned;

    /* Optional: it may have a new assignment. */
    void (*on_change)(void *context);
    void *context;
};

/* Returns NULL with err set. A failure to read the store shows at db_check. */
struct retry *retry_open(struct instance *instance, struct error *err);

/* Call after the instance's producer, admin client, readers and decisions are closed. Accepts
 * NULL. */
void retry_close(struct retry *retry);

/* Joins the group. */
void retry_start(struct retry *retry);

/* Enough for correctness by itself: it assumes nothing about what the other timers have done. */
void retry_sweep(struct retry *retry);

/* The [target:NAME] sections have changed, or the decisions have become current. */
void retry_reload(struct retry *retry);

/* The pause of this name may have been made or lifted. */
void retry_reload_pause(struct retry *retry, const char *name);

#endif
