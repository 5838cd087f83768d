/* Which log an assigned partition is, and where reading it goes on. */
#ifndef RETRY_TAKEOVER_H
#define RETRY_TAKEOVER_H

#include "cluster/reader.h"
#include "retry/progress.h"
#include "rules/checkpoint.h"

/* A partition that the group has given this instance. */
struct partition {
    struct reader reader; /* With its topic and number. */
    const struct adopt_config *adoption;
    struct log *log; /* NULL until its checkpoint has been read. */
    struct checkpoint inherited;
    bool is_reading;
    bool is_proved; /* The broker has sent something that does not refute the log. */
    int64_t committed_changes;
};

/* Takes over the checkpoint. The log is the one that this names; or else the one that an owner has
 * last told of, or that the store has; or else a new one. Reading proves the choice. */
void takeover_begin(struct backlog *backlog, struct partition *partition,
                    struct checkpoint *checkpoint);

/* Reading has refuted the log. Chooses the next. */
void takeover_again(struct backlog *backlog, struct partition *partition);

void takeover_end(struct partition *partition);

/* The first offset that is neither done nor stored. The log must be indexed. */
struct read_position takeover_position(const struct partition *partition);

/* Reading has come from `from` to `to` and found no record between. Transactions and compaction
 * leave such gaps; only the start of the log tells that records were deleted. */
void takeover_pass_gap(struct progress *progress, struct log *log, int64_t from, int64_t to,
                       int64_t low_offset);

/* Borrows the partition's marks. */
struct checkpoint takeover_checkpoint(const struct partition *partition);

#endif
