/* What the blocks belong to: logs, and each log's queue for each route.
 * Failures show at db_check. */
#ifndef STORE_QUEUES_H
#define STORE_QUEUES_H

#include "rules/account.h"
#include "store/db.h"
#include "wire/wrapper.h"

/* What sets a route's records apart from others of the same names. The store has these numbers. */
enum route_traits {
    ROUTE_DEAD = 1, /* Dead on arrival. That route has no names. */
    ROUTE_GATED = 2,
    ROUTE_ORDERED = 4,
    ROUTE_FOLLOWERS = 8,
    ROUTE_SCHEDULED = 16, /* By an id. */
};

struct route_name {
    struct slice source, group, target;
    int traits;
    struct slice dependency; /* Of a gated one. */
};

#define ROUTE_NAME_DEAD ((struct route_name){ .traits = ROUTE_DEAD })

/* Borrows from the wrapper. */
struct route_name route_name_of(const struct wrapper *wrapper);

/* Made of the other two, so that it names the same queue in every store. Positive. */
int64_t queues_id(int64_t lineage, const struct route_name *route);

void queues_put(struct db *db, int64_t lineage, const struct route_name *route);
void queues_remove(struct db *db, int64_t id);

void queues_put_log(struct db *db, const struct account *account, int64_t writer);
void queues_remove_log(struct db *db, int64_t lineage);

/* Arguments are valid during the call. Each log comes before its queues. */
struct queue_visitor {
    void (*log)(void *context, const struct account *account, int64_t writer);
    void (*queue)(void *context, int64_t lineage, const struct route_name *route);
};

void queues_visit(struct db *db, const struct queue_visitor *visitor, void *context);

#endif
