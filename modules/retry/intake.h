/* Stores what is read from the assigned partitions, a batch to a transaction. What the store has no
 * room for is counted and left in Kafka. If the store fails, it pauses, and later reads that batch
 * again. */
#ifndef RETRY_INTAKE_H
#define RETRY_INTAKE_H

#include "base/log.h"
#include "retry/followers.h"
#include "retry/outages.h"
#include "retry/takeover.h"

struct intake_events {
    /* More of a log may be released. */
    void (*changed)(void *context);
    /* A record has been left in Kafka. */
    void (*overflowed)(void *context);
};

struct intake {
    struct backlog *backlog;
    GPtrArray *partitions; /* struct partition, each valid until intake_give_up. */

    /* Its own. */
    struct instance *instance;
    struct progress *progress;
    struct outages *outages;
    struct followers *followers;
    const struct intake_events *events;
    void *context;
    struct readers *readers;
    struct arrival arrival;
    struct store_room room; /* Counted down during a batch. */
    bool is_in_batch, has_failed, is_full;
    struct task resume;
    struct log_gate received_gate, dead_gate;
    int64_t logged_ms;
};

struct intake *intake_new(struct backlog *backlog, struct progress *progress,
                          struct outages *outages, struct followers *followers,
                          const struct intake_events *events, void *context);
void intake_free(struct intake *intake);

/* Notes an assignment. Call takeover_begin for each partition that can be, and then accept it. */
void intake_assign(struct intake *intake, const struct partition_offset *partitions, size_t count);
void intake_accept(struct intake *intake, struct readers *readers);

/* Ends all takeovers. The readers must have been given up. */
void intake_give_up(struct intake *intake);

/* Starts reading the partitions that have become ready for it. */
void intake_resume(struct intake *intake);

struct partition *intake_find(const struct intake *intake, const char *topic, int32_t number);

/* How many records have yet to be read. */
int64_t intake_unread(const struct intake *intake);

/* What the store can take now. A failure shows at db_check. */
struct store_room intake_room(const struct intake *intake);

/* For overflow, which stores in the same way. */

/* Reads a record into intake->arrival, and returns its queue. Returns NULL if it is done with, or
 * if the store fails, which then shows at the commit. */
struct queue *intake_read(struct intake *intake, struct partition *partition,
                          const struct record *record);

/* The same for a record that was left in Kafka. */
struct queue *intake_read_again(struct intake *intake, struct partition *partition,
                                const struct record *record);

/* Stores that arrival if there is room for it, and takes that from `room`. With `needs_passage`,
 * only if it is about to leave. */
enum admission intake_admit(struct intake *intake, struct queue *queue, const struct record *record,
                            struct store_room *room, bool needs_passage);

/* When it is due, given that it was left in Kafka. */
int64_t intake_due_if_left(const struct intake *intake, const struct overflow_state *state);

/* Counts it as left in Kafka. */
void intake_leave(const struct intake *intake, struct overflow_state *state, int64_t offset);

#endif
