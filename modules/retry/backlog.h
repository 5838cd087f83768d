/* The logs that this instance knows of, and what it has stored of them, in queues by route.
 *
 * A log's account says what is done. Blocks follow it a little later: they are settled, which
 * removes what is done and moves up what an operator has made due. So whoever reads a block asks
 * the account too. */
#ifndef RETRY_BACKLOG_H
#define RETRY_BACKLOG_H

#include "retry/routes.h"
#include "store/blocks.h"

enum { BACKLOG_QUEUES_MAX = 50000 };

enum log_phase {
    LOG_INDEXING, /* Its blocks are being counted, and `stored` is not complete. */
    LOG_INDEXED,
    LOG_DROPPING, /* Another store has them, so its blocks are being deleted. */
};

struct log {
    struct account account;
    int64_t writer; /* Names this store's copy of it. */
    enum log_phase phase;
    struct offset_set stored; /* In blocks, unless done since. */
    int64_t read;             /* Below this, intake has left nothing out but the overflow. */
    int64_t current_ms;       /* All that was in it at this time has been read: retry/log_ends.h. */
    GPtrArray *queues;
    struct tier_tally *tier;

    bool is_owned;    /* Its partition is assigned here, and is this log. */
    bool was_owned;   /* It counts as waiting here until an assignment says otherwise. */
    bool is_replaced; /* Its partition is gone, or is another log now. */
    bool is_refuted;  /* Reading has shown that. */
    bool awaits_marks;

    /* The backlog's own. */
    struct offset_set unsaved;
    bool has_row, is_stale, is_reviewing;
    guint review_queue;
    struct block_key review_after;

    /* Progress's: what has yet to be told, and when an owner last told of it. */
    struct offset_set new_done, new_early;
    bool has_news, needs_whole, told_as_owner;
    int sequence;
    int64_t changes, whole_ms, heard_ms;

    /* For its last copies. */
    struct offset_set holds;
    GArray *seniors;
    int64_t claimed_below, claimed_ms, claim_ticket, claim_ready_ms, uncommitted_since_ms;

    /* Release's. A dead letter that the broker refuses is stuck, and rests until the sweep. */
    struct offset_set in_flight, stuck, resting;
    /* One that a policy declines rests too. Some of those at a time have their patience timed. */
    struct offset_set declined, timed;
    int64_t timed_since_ms;
    struct offset_set cancelling; /* In flight only in that their cancellations are. */
};

/* Records that were read but left in Kafka. All but `count` are of those that there are now. */
struct overflow_state {
    int64_t count;
    int64_t offset, bytes; /* Of the first. */
    int64_t due_ms;        /* Of one of them: the earliest that is known. */
    int64_t earliest_ms;   /* None is due before this. */
    int64_t last_due_ms;   /* Of the last. */
    int64_t left_ms;       /* When intake left the last. */
    bool is_out_of_order;  /* One is due before another that is ahead of it. */
};

struct queue_state {
    int64_t count, bytes;
    struct overflow_state overflow;
};

struct queue {
    int64_t id;
    struct log *log;
    struct route *route;
    struct queue *next; /* Of its route. */

    /* `changed` is set within a transaction, and becomes `saved` if that succeeds. */
    struct {
        int64_t count, bytes;
        struct overflow_state *overflow; /* Few ever have one; read it with queue_overflow. */
    } saved;
    struct queue_state *changed;
    bool has_row;
    int users; /* Sends and fetches that point to it. */
    int64_t
        overflow_changes; /* Reasons to read its overflow to the end, since that was last done. */

    /* Release's. */
    struct block_key cursor; /* The blocks up to here have been gone through. */
    int64_t next_due_ms;     /* No block after the cursor is due earlier. */
};

/* Where a block was when it was read. Settling may since have written what is left of it anew. */
struct block_span {
    int64_t queue_id, due_ms, first_offset, last_offset;
    int64_t block_id; /* Or 0, if that is not known. */
};

struct backlog_events {
    /* A block has been stored at, or moved to, this place. */
    void (*stored)(void *context, struct queue *queue, int64_t due_ms, int64_t offset);
    /* At the start: a block of a route with traits is found in the store. It may load that, and
     * write to the store. */
    void (*found)(void *context, struct queue *queue, struct block *block);
    void (*indexed)(void *context);
};

struct backlog {
    struct instance *instance;
    struct routes *routes;
    GPtrArray *logs;

    /* Its own. */
    const struct backlog_events *events;
    void *context;
    GHashTable *logs_by_lineage, *queues_by_id, *queues_by_route;
    struct block_writer *writer;
    GPtrArray *dirty;
    GArray *touched; /* struct block_span */
    guint sorted;    /* So many at its start are in the order of the file. */
    int64_t settle_at_ms;
    struct task settle, review;
};

/* A failure to read the store shows at db_check. */
struct backlog *backlog_open(struct instance *instance, struct routes *routes,
                             const struct backlog_events *events, void *context);

/* Saves the accounts. */
void backlog_close(struct backlog *backlog);

/* Finds or makes one. A log lasts as long as the backlog. */
struct log *backlog_log(struct backlog *backlog, const char *topic, int32_t partition,
                        int64_t lineage);

/* Finds or makes one. Returns NULL at the limit, except for the route of dead letters. */
struct queue *backlog_queue(struct backlog *backlog, struct log *log,
                            const struct route_name *route);
struct queue *backlog_find_queue(const struct backlog *backlog, int64_t id);

static inline size_t backlog_queue_count(const struct backlog *backlog)
{
    return g_hash_table_size(backlog->queues_by_id);
}

/* Returns the state to change. backlog_commit must follow in this turn of the loop, and frees it.
 */
struct queue_state *backlog_change(struct backlog *backlog, struct queue *queue);
void backlog_put(struct backlog *backlog, struct queue *queue, int64_t due_ms,
                 const struct block_record *record);

/* Logs a failure. */
MUST_CHECK int backlog_commit(struct backlog *backlog);

/* Has a block settled soon. */
void backlog_touch(struct backlog *backlog, struct block_span span);

/* Does a slice of that now. Returns how many blocks are left. */
size_t backlog_settle(struct backlog *backlog);
size_t backlog_unsettled(const struct backlog *backlog);

/* Its account has grown by what others say, so any of its blocks may need settling. */
void backlog_review(struct backlog *backlog, struct log *log);

/* Deletes a log's blocks; and stops that. */
void backlog_drop(struct backlog *backlog, struct log *log);
void backlog_keep(struct backlog *backlog, struct log *log);

/* Forgets what is empty, and settles what is stale. */
void backlog_sweep(struct backlog *backlog);

static inline struct block_span block_span_of(const struct block *block)
{
    return (struct block_span){ block->key.queue_id, block->key.due_ms, block->key.offset,
                                block->records[block->count - 1].offset, block->key.id };
}

/* Steps through the blocks that are in a span now. Start with block->count at 0. */
bool backlog_next_in_span(struct backlog *backlog, struct block_span span, struct block *block);

/* Finds a record within a span, and loads its block, for the caller to unload. Returns NULL if it
 * is not there. */
const struct block_record *backlog_load_record(struct backlog *backlog, struct block_span span,
                                               int64_t offset, struct block *block);

/* Marks it as replaced. What was left in Kafka has gone with it, or is the next reader's. */
void log_replace(struct log *log);

/* What is stored below this offset is no longer in Kafka. */
static inline int64_t log_last_copies_below(const struct log *log)
{
    return log->is_replaced ? OFFSET_LIMIT : log->account.kept_from;
}

static inline bool log_is(const struct log *log, const char *topic, int32_t partition)
{
    return log->account.partition == partition && g_str_equal(log->account.topic, topic);
}

/* Whether its records count as waiting on this instance. */
static inline bool log_is_listed(const struct log *log)
{
    return log->phase != LOG_DROPPING &&
           (log->was_owned || log->is_replaced || log->claimed_below > 0);
}

static inline const struct overflow_state *queue_overflow(const struct queue *queue)
{
    static const struct overflow_state none;
    return queue->saved.overflow ? queue->saved.overflow : &none;
}

/* With what the transaction has changed. */
static inline const struct overflow_state *queue_overflow_now(const struct queue *queue)
{
    return queue->changed ? &queue->changed->overflow : queue_overflow(queue);
}

static inline int64_t queue_waiting(const struct queue *queue)
{
    return queue->saved.count + queue_overflow(queue)->count;
}

/* The ids of the listed queues that have something waiting, for the caller to free. */
GArray *backlog_listed_queues(const struct backlog *backlog);

#endif
