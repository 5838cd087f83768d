/* Finds the waiting records that a filter accepts, a slice at a time. It goes queue by queue, each
 * in order of release, and leaves out what has arrived since it began. */
#ifndef RETRY_SEARCH_H
#define RETRY_SEARCH_H

#include "cluster/instance.h"
#include "store/backlog.h"
#include "wire/filter.h"

/* Valid during the visit; the queue, until the next turn of the loop. */
struct found {
    struct queue *queue;
    struct backlog_row row;
    struct place rank; /* Its place among all queues: the offset is a backlog_rank. */
    const struct wrapper *wrapper;
    size_t size;
};

struct search {
    struct filter filter;
    struct place after, before; /* Ranks. A visit may lower the second. */
    /* Returns false to end the step. It must not change the store. */
    bool (*visit)(void *context, const struct found *found);
    void *context;

    GHashTable *ends; /* From a source's id to its position at the start. */
    int64_t queue_id; /* Where it stands. */
    struct place place;
};

/* Refuses the conditions that only dead letters can meet. */
MUST_CHECK int search_check_filter(const struct filter *filter, struct error *err);

/* Call it with the members above the gap set. */
void search_start(struct search *search, const struct instance *instance);
void search_clear(struct search *search);

/* Returns true when it is complete. A failure shows at db_check. */
bool search_step(struct search *search, struct instance *instance);

/* How many records it cannot see, since they wait in Kafka for room in the store. */
int64_t search_unlisted(const struct search *search, const struct instance *instance);

#endif
