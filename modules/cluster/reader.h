/* Follows a partition from a position, and proves that it stays the same log (rules/log_check.h).
 * Several readers share one consumer. */
#ifndef CLUSTER_READER_H
#define CLUSTER_READER_H

#include "io/consumer.h"
#include "rules/log_check.h"

struct reader;

/* None of them may free a reader. */
struct reader_events {
    /* The next record. If there is a gap before it, the position is still below the gap. Returning
     * false pauses the reader before the record. */
    bool (*record)(struct reader *reader, const struct record *record);
    /* Optional: the partition ends here for now. The position moves there afterwards, if
     * there is a witness. */
    void (*end)(struct reader *reader, int64_t offset);
    /* The position means nothing in this log. The reader is paused until reader_start. */
    void (*other_log)(struct reader *reader);
    /* After a run of those, and before any for another context or any event of the group. So a
     * transaction that they begin, and this commits, has one owner. */
    void (*batch_end)(void *context);
};

struct reader {
    /* Set these before reader_start. The topic is borrowed. */
    const char *topic;
    int32_t partition;
    bool may_be_compacted;
    const struct reader_events *events;
    void *context;
    bool is_unchecked; /* Losing its place does no harm, so no sweep holds it up. */

    /* To read. */
    struct log_check check; /* With `at`, the position to store. */
    bool is_paused;
    bool has_ended;  /* Since it was last started, it has come to the end or as near as it can. */
    bool is_missing; /* The topic does not exist, and nothing has come since. */

    struct readers *readers;
    bool lacks_start;
    int64_t seen_end, seen_gap; /* Until it has ended: the end, and how far off that was. */
};

/* For a member of the group, `group` has the events of io/consumer.h from `assigned` on, and the
 * assignment says what is fetched. With NULL, each reader that is started is fetched. */
struct readers *readers_open(const struct config *config, const struct consumer_events *group,
                             void *group_context, struct error *err);

/* Accepts NULL. */
void readers_close(struct readers *readers);

struct consumer *readers_consumer(const struct readers *readers);

/* One that has been started, or NULL. */
const struct reader *readers_find(const struct readers *readers, const char *topic,
                                  int32_t partition);

/* Has every reader that is not paused go back to its witness, at most once a second. */
void readers_sweep(struct readers *readers);

/* For a member: answers `assigned` with the readers that have been started since. The second stops
 * them all, and answers `revoked`. */
void readers_accept(struct readers *readers);
void readers_give_up(struct readers *readers);

/* Reads from a position: for the first time, after a pause, or to go back. Nothing comes that was
 * fetched before. The reader must stay where it is until it is stopped or `readers` is closed. */
void reader_start(struct reader *reader, struct readers *readers, struct read_position at);

/* Goes back to the witness now, unless it is paused or on its way there. */
void reader_check(struct reader *reader);

void reader_pause(struct reader *reader);

/* Passes over all below this offset. */
void reader_skip(struct reader *reader, int64_t next);

/* Not for a member. Accepts a reader that is not started. */
void reader_stop(struct reader *reader);

/* Where the partition starts and ends, as last fetched; negative before the first fetch. */
int64_t reader_low_offset(const struct reader *reader);
int64_t reader_high_offset(const struct reader *reader);

/* Whether it has taken all that lies below this offset. */
bool reader_has_reached(const struct reader *reader, int64_t offset);

/* How many offsets lie between the position and that end. */
int64_t reader_unread(const struct reader *reader);

#endif
