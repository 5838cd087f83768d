/* The records that wait, and the sources and queues that they belong to.
 *
 * Sources and queues are mirrored in memory. A change to one goes into its `now`, and
 * backlog_commit saves it in the same transaction as the rows, or puts `now` back if that fails.
 * So after a crash intake resumes exactly where the store ends. Reads report failure through
 * db_check. */
#ifndef STORE_BACKLOG_H
#define STORE_BACKLOG_H

#include "rules/checkpoint.h"
#include "store/db.h"

enum { BACKLOG_SOURCES_MAX = 16383, BACKLOG_QUEUES_MAX = 50000, BACKLOG_OFFSET_BITS = 45 };

/* Stored by number. */
enum source_role {
    SOURCE_READING = 0,  /* The partition's reading, whether or not this instance owns it now. */
    SOURCE_ORPHANED = 1, /* Its rows may be the last copies: deliver them, whoever the owner is. */
    SOURCE_DROPPED = 2,  /* Its rows are being deleted. */
};

struct source_state {
    enum source_role role;
    struct bookmark bookmark;
    int64_t configured_delay_ms; /* The longest delay that the configuration gave a record. */
};

/* One unbroken reading of one partition into this store. */
struct source {
    int64_t id;
    char *topic;
    int32_t partition;
    int64_t writer;  /* Signs this reading's checkpoints. */
    int64_t lineage; /* See struct checkpoint. */
    int64_t adopted_at_ms;
    struct source_state now, saved;
    GPtrArray *queues;
    bool is_dirty, is_stored;
    int64_t changes; /* Rises with every commit that alters what its checkpoint would say. */
    bool is_owned;   /* Not stored: the service sets it while the group gives it the partition. */
};

struct queue_state {
    int64_t count;
    int64_t bytes;
    /* Records that were read but left in Kafka, since their target had used its share of the
     * store: how many, and lower bounds of their offsets and due times. */
    int64_t overflow_count;
    struct place overflow;

    /* Not stored: the first row's place, which every checkpoint asks of every queue. */
    bool knows_first;
    struct place first;
};

struct queue {
    struct source *source;
    struct slice target_name; /* Both end in a NUL. */
    struct slice group;
    int64_t id;
    struct queue_state now, saved;
    bool is_dirty;

    /* Not stored: the service's. */
    struct target *target;
    struct tally *tally;
    struct place cursor; /* All rows up to here have been sent. */
    int64_t next_due_ms; /* No row after the cursor is due earlier. */
    int64_t flights;
};

struct backlog {
    struct db *db;
    GPtrArray *sources;
    GHashTable *queues; /* A set of struct queue. */
    GPtrArray *dirty_sources, *dirty_queues;
    int64_t last_queue_id;
};

struct backlog *backlog_open(struct db *db, struct error *err);
void backlog_close(struct backlog *backlog);

/* Starts a reading at `position`. Returns NULL at the limit. It is stored with the next commit. */
struct source *backlog_add_source(struct backlog *backlog, const char *topic, int32_t partition,
                                  int64_t position);

/* Returns the state to change, within a transaction that this starts if need be. */
struct source_state *backlog_change_source(struct backlog *backlog, struct source *source);
struct queue_state *backlog_change_queue(struct backlog *backlog, struct queue *queue);

struct queue *backlog_find_queue(const struct backlog *backlog, struct source *source,
                                 struct slice target, struct slice group);
struct queue *backlog_add_queue(struct backlog *backlog, struct source *source, struct slice target,
                                struct slice group);

/* Frees a queue that is empty, or a source that has no queues. Call these between transactions. */
void backlog_forget_queue(struct backlog *backlog, struct queue *queue);
MUST_CHECK int backlog_forget_source(struct backlog *backlog, struct source *source,
                                     struct error *err);

/* Frees the sources whose first commit has failed. */
void backlog_discard_unstored(struct backlog *backlog);

/* A stored record, as a scan finds it. */
struct backlog_row {
    int64_t id;
    struct place place;
};

/* Storing a record that already waits, or removing one that does not, changes nothing. */
void backlog_put(struct backlog *backlog, struct queue *queue, struct place place,
                 uint64_t delay_ms, struct slice wrapper);
void backlog_remove(struct backlog *backlog, struct queue *queue, int64_t row_id, size_t size);
void backlog_reschedule(struct backlog *backlog, struct queue *queue, struct backlog_row row);

/* Removes up to `limit` rows of a queue, and with the last one its overflow. */
void backlog_purge(struct backlog *backlog, struct queue *queue, int64_t limit);

MUST_CHECK int backlog_commit(struct backlog *backlog, struct error *err);

/* Walks a queue in order of release. Only one scan may be open. */
struct backlog_scan {
    struct backlog *backlog;
    struct backlog_row row;
    struct sqlite3_stmt *statement;
};

void backlog_scan_start(struct backlog_scan *scan, struct backlog *backlog,
                        const struct queue *queue, struct place after);
bool backlog_scan_next(struct backlog_scan *scan);
struct slice backlog_scan_wrapper(const struct backlog_scan *scan);
void backlog_scan_end(struct backlog_scan *scan);

/* Copies a row's wrapper into `out`. Returns false if there is no such row. */
bool backlog_read(struct backlog *backlog, int64_t row_id, GString *out);

/* The first place that waits in a queue, or PLACE_LAST; and the lowest offset that waits in a
 * source, or its position. Both count the overflow. */
struct place backlog_head(struct backlog *backlog, struct queue *queue);
int64_t backlog_lowest_offset(struct backlog *backlog, const struct source *source);

/* Counts rows that are due from *from_ms up to, but not at, until_ms. It stops after some
 * thousands, and moves *from_ms past what it has counted. */
int64_t backlog_count(struct backlog *backlog, const struct queue *queue, int64_t *from_ms,
                      int64_t until_ms);

/* The queues of active sources that have something waiting, from an id on and in order of id. The
 * caller frees the array. */
GPtrArray *backlog_active_queues(const struct backlog *backlog, int64_t first_id);

/* Orders the offsets of all sources. */
static inline int64_t backlog_rank(const struct source *source, int64_t offset)
{
    return source->id << BACKLOG_OFFSET_BITS | offset;
}

static inline int64_t queue_waiting(const struct queue *queue)
{
    return queue->saved.count + queue->saved.overflow_count;
}

/* Whether this instance releases the source's rows. */
static inline bool source_is_active(const struct source *source)
{
    return source->is_owned || source->saved.role == SOURCE_ORPHANED;
}

#endif
