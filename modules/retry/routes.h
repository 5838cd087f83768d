/* A route is a source topic, a consumer group, and the topic that their retries are delivered to.
 * Pauses, rates and counts belong to routes, and either topic's name stands for the route. */
#ifndef RETRY_ROUTES_H
#define RETRY_ROUTES_H

#include "retry/targets.h"
#include "rules/admission.h"
#include "rules/gate.h"
#include "store/queues.h"

enum { PAUSES_MAX = 10000 };

struct route {
    struct route_name name;         /* Each part ends in a NUL. */
    struct target *source, *target; /* NULL for the records that are dead on arrival. */
    const struct routes *routes;
    struct tally *tally;
    struct queue *queues; /* The first; each has the next. */
    int64_t used_ms;
    struct route_load load;
    struct gate *gate; /* Set while a gated one has records; retry/outages.h owns it. */
    struct route *next_at_gate;
    bool is_paused;

    /* Release's. */
    bool is_window_full;
    int declines;    /* In a row. */
    int64_t wake_ms; /* Wall clock. Nothing can be sent before. */
    int64_t backoff_until_ms;
    int64_t in_flight_bytes;
    int64_t recent_bytes, recent_period; /* Acknowledged; see deliveries_age_window. */
    const char *problem;                 /* Why the last send failed, or NULL. */

    char texts[]; /* The name's group and dependency. */
};

struct routes {
    struct instance *instance;
    struct targets *targets;
    GPtrArray *all;
    GHashTable *by_name;
    GHashTable *pauses; /* A set of the decisions' names. */
    bool knows_pauses;  /* Nothing may be released until it does. */

    /* Optional: a topic's rate comes into use. */
    void (*on_first_use)(void *context, struct target *target);
    void *context;
};

/* Whether its records wait for receipts, and so are never overdue. */
static inline bool route_is_held(const struct route *route)
{
    return route->name.traits & (ROUTE_GATED | ROUTE_FOLLOWERS);
}

struct routes *routes_new(struct instance *instance);
void routes_free(struct routes *routes);

struct route *routes_find(const struct routes *routes, const struct route_name *name);
struct route *routes_add(struct routes *routes, const struct route_name *name);

/* Reads the [target:NAME] sections, the rates and the pauses again. */
void routes_reload(struct routes *routes);

/* Reads one pause again, and tells of each route to or from its topic. */
void routes_reload_pause(struct routes *routes, const char *name,
                         void (*on_route)(void *context, struct route *route), void *context);

/* Frees the routes that have long had no queue. */
void routes_sweep(struct routes *routes);

/* Whether a pause covers these names. */
bool routes_are_paused(const struct routes *routes, const char *source, const char *group,
                       const char *target);

/* The lower of its two topics' rates; 0 if neither has one. */
double route_rate_per_s(const struct route *route);

/* How long until those rates allow its next record; and taking that turn. */
int64_t route_pace_wait_ms(const struct route *route, int64_t now_us);
void route_pace_take(struct route *route, int64_t now_us);

/* Its load, with what it could send soon. */
struct route_load route_load(const struct route *route);

#endif
