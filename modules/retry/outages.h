/* The dependencies that records wait for: one for each group and name, with its gate.
 *
 * None of it is stored or shared. A new owner starts shut, and finds out with its first probe. */
#ifndef RETRY_OUTAGES_H
#define RETRY_OUTAGES_H

#include "base/log.h"
#include "retry/backlog.h"
#include "wire/receipt.h"

/* Further names wait behind their group's gate that has no name. */
enum { OUTAGES_MAX = 20000 };

struct outage {
    struct gate gate; /* First: its routes point to this. */
    int64_t id;
    struct route *routes; /* The first. There is one, and its name has the group and dependency. */

    /* While is_on: from a record's arrival until none has waited here for a moment. */
    bool is_on;
    int quiet_ticks;
    int64_t since_ms;
    int64_t patience_ends_ms; /* For the record that has waited longest, as far as is known. */
    GRefString *error;        /* Most outages share theirs. */
    int64_t recovered, recovered_before;
    double recovered_per_s;
};

struct outages {
    GHashTable *by_id;

    /* Its own. */
    struct backlog *backlog;
    void (*has_room)(void *context, struct route *route);
    void *context;
    struct task tick;
    bool is_ticking;
    struct log_gate log_gate;
};

/* Calls `has_room` when a route's gate may let more through. */
struct outages *outages_new(struct backlog *backlog,
                            void (*has_room)(void *context, struct route *route), void *context);
void outages_free(struct outages *outages);

/* Takes the dependency out of a gated route's name if there is no room for another gate. */
void outages_limit(const struct outages *outages, const struct log *log, struct route_name *name);

/* A record with this timestamp waits on a gated route. */
void outages_note(struct outages *outages, struct route *route, const struct wrapper *wrapper,
                  int64_t timestamp_ms);

void outages_answer(struct outages *outages, const struct receipt *receipt);

/* Lets a record through now, if one is due. */
void outages_probe(struct outages *outages, struct outage *outage);

static inline const struct route_name *outage_name(const struct outage *outage)
{
    return &outage->routes->name;
}

static inline struct outage *route_outage(const struct route *route)
{
    return (struct outage *)route->gate;
}

/* A record goes through the gate. */
void outage_take(struct outage *outage, const struct wrapper *wrapper, int64_t now_ms);

/* When its next record goes, unless a receipt comes first; NEVER if none here can. */
int64_t outage_next_probe_ms(const struct outage *outage, int64_t now_ms);

int64_t outage_waiting(const struct outage *outage);
int64_t route_waiting(const struct route *route);

/* Those that are on, oldest first, for the caller to free. */
GPtrArray *outages_by_age(const struct outages *outages);

#endif
