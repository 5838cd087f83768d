/* Finds the waiting records that a filter accepts, a slice at a time. It goes queue by queue, each
 * in order of release, and leaves out what has arrived since it began. */
#ifndef RETRY_SEARCH_H
#define RETRY_SEARCH_H

#include "retry/backlog.h"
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
};

struct search {
    struct filter filter;
    struct rank after, before; /* A visit may lower the second. */
    /* Returns false to end the step after this block. It must not change the store. */
    bool (*visit)(void *context, const struct found *found);
    void *context;
    /* NULL, or an object from each log's lineage to the offset that the search ends at. */
    const json_t *snapshot;

    struct backlog *backlog;
    GArray *queue_ids, *ends;
    guint queue_index; /* Where it stands. */
    struct block_key key;
    struct offset_set seen; /* Settling can put a block in its way again. */
};

/* Refuses the conditions that only dead letters can meet. */
MUST_CHECK int search_check_filter(const struct filter *filter, struct error *err);

/* Call it with the members above the gap set. */
void search_start(struct search *search, struct backlog *backlog);
void search_clear(struct search *search);

/* Returns true when it is complete. A failure shows at db_check. */
bool search_step(struct search *search);

/* Moves a snapshot past a record that was found. */
void search_cover(json_t *snapshot, struct rank rank);

/* How many records it cannot see, since they wait in Kafka for room in the store. */
int64_t search_unlisted(const struct search *search);

#endif
