/* What retryd commits for a partition: the lowest offset that waits, and in the metadata which log
 * that is and how much of it the owner has. What is done above it stands on the progress topic.
 * docs/wire-format.md has the format. */
#ifndef RULES_CHECKPOINT_H
#define RULES_CHECKPOINT_H

#include "rules/account.h"
#include "wire/arrival.h"

struct checkpoint {
    int64_t offset; /* -1: nothing is committed. */
    int64_t writer; /* Whose store it speaks of; 0 if the metadata is missing or unknown. */
    int64_t read;   /* That store has all below that is not done, from `kept_from` on. */

    /* As in struct account. `latest_ms` is of the records below `read`; ABSENT if it is not told.
     */
    int64_t lineage, kept_from, latest_ms, adopted_at_ms, adopted_end;
    struct witness_record witness;

    /* From release 0.1, which had no progress topic: rules for what is done below `marks_end`. They
     * are passed on until an owner has read that far, and has put them in the account. */
    struct marks *marks;
    int64_t marks_end;
};

/* Metadata that cannot be read leaves only the offset: when in doubt, repeat. */
void checkpoint_parse(struct checkpoint *checkpoint, int64_t offset, struct slice metadata);

/* Frees the marks. */
void checkpoint_clear(struct checkpoint *checkpoint);

/* Returns the metadata, for the caller to free. */
char *checkpoint_format(const struct checkpoint *checkpoint);

/* Adds what it says to an account of its log. Returns whether more is done now. */
bool checkpoint_merge(const struct checkpoint *checkpoint, struct account *account, int64_t now_ms);

/* Whether the marks say that an earlier owner has finished with this record. */
bool checkpoint_marks_done(const struct checkpoint *checkpoint, const struct claim *claim);

#endif
