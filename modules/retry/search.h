/* Finds the waiting records that a filter accepts, a slice at a time. It goes through the store
 * queue by queue, each in order of release, and then through what has overflowed to Kafka. It
 * leaves out what has arrived since it began. */
#ifndef RETRY_SEARCH_H
#define RETRY_SEARCH_H

#include "retry/intake.h"
#include "wire/filter.h"

/* A record's place among all that wait. */
struct rank {
    int64_t due_ms, lineage, offset;
};

#define RANK_FIRST ((struct rank){ INT64_MIN, 0, 0 })
#define RANK_LAST ((struct rank){ INT64_MAX, 0, 0 })

bool rank_before(struct rank a, struct rank b);

/* Valid during the visit. */
struct found {
    struct rank rank;
    const char *topic; /* The retry topic's. */
    int32_t partition;
    int64_t timestamp_ms;
    const struct wrapper *wrapper;
    struct queue *queue;
    struct block_span span;
    bool has_overflowed; /* It was in no block when the search began, and its span is made up. */
};

struct search {
    struct filter filter;
    struct rank after, before; /* A visit may lower the second. */
    /* Returns false to end the step after this block. It must not change the store. */
    bool (*visit)(void *context, const struct found *found);
    void *context;
    /* NULL, or an object from each log's lineage to the offset that the search ends at. */
    const json_t *snapshot;
    struct slice source, target; /* Like the filter's topic, but each for one end of a route. */

    int64_t wait_ms;      /* How long to leave before the next step. */
    struct error problem; /* Empty unless it has ended short. */

    struct backlog *backlog;
    GHashTable *scans; /* From a log to its overflow_scan, until that is through. */
    GArray *queue_ids, *ends;
    guint queue_index; /* Where it stands. */
    struct block_key key;
    struct offset_set seen; /* Settling can put a block in its way again. */
};

/* Sets the filter, the source and the target, which borrow from the object. Refuses the conditions
 * that only dead letters can meet. */
MUST_CHECK int search_read_filter(struct search *search, json_t *object, struct error *err);

/* By its topics and its group. */
bool search_accepts_route(const struct filter *filter, const struct route *route);

/* Call it with the members above the first gap set. Clear it before the readers are closed. */
void search_start(struct search *search, struct intake *intake);
void search_clear(struct search *search);

/* Returns true when it has ended. A failure of the store shows at db_check. Records that have
 * overflowed are visited between the steps. */
bool search_step(struct search *search);

/* Moves a snapshot past a record that was found. */
void search_cover(json_t *snapshot, struct rank rank);

#endif
