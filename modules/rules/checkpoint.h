/* What retryd commits for a partition, so that any owner with any disk can carry on.
 *
 * The offset is the lowest one still waiting. The metadata holds marks, each of which says:
 * every record below offset `read` whose (due, offset) is below the floor is done. A mark never
 * stops being true, so an old one is kept while it says more than the newest.
 * docs/architecture.md has the format and the reasoning. */
#ifndef RULES_CHECKPOINT_H
#define RULES_CHECKPOINT_H

#include "base/slice.h"
#include "rules/bookmark.h"

/* With these, the text stays below the broker's limit of 4,096 bytes. */
enum { CHECKPOINT_MARKS_MAX = 4, CHECKPOINT_HELD_MAX = 16 };

/* A record's place in the order of release within its partition. */
struct place {
    int64_t due_ms;
    int64_t offset;
};

#define PLACE_FIRST ((struct place){ INT64_MIN, -1 })
#define PLACE_LAST ((struct place){ INT64_MAX, INT64_MAX })

static inline bool place_before(struct place a, struct place b)
{
    return a.due_ms != b.due_ms ? a.due_ms < b.due_ms : a.offset < b.offset;
}

/* What every owner reads from a record in the same way, whatever its clock and configuration. */
struct claim {
    int64_t offset;
    struct slice target;
    int64_t from_ms;
    uint64_t delay_ms;
    bool is_configured; /* The delay came from the configuration, so a mark's own stands in. */
};

struct mark {
    int64_t read;
    int64_t configured_delay_ms; /* At least the longest that any waiting record was given. */
    struct place floor;
    size_t held_count;
    struct held {
        uint32_t target_crc32;
        struct place floor; /* Never above the mark's, so a collision only adds repeats. */
    } held[CHECKPOINT_HELD_MAX];
};

struct checkpoint {
    int64_t offset;  /* -1: nothing is committed. */
    int64_t writer;  /* Who wrote it; 0 if the metadata is missing or unknown. */
    int64_t lineage; /* Shared by all who have read this log with no break between them. */
    int64_t read;    /* How far the writer itself had read. */
    struct anchor anchor;
    int64_t adopted_at_ms;
    size_t mark_count;
    struct mark marks[CHECKPOINT_MARKS_MAX];
};

/* The first waiting record of one target. An empty target stands for records of any. */
struct head {
    struct slice target;
    struct place place;
};

/* Metadata that cannot be read leaves only the offset: when in doubt, repeat. */
void checkpoint_parse(struct checkpoint *checkpoint, int64_t offset, struct slice metadata);

/* Returns the metadata, for the caller to free. */
char *checkpoint_format(const struct checkpoint *checkpoint);

/* Whether an earlier owner has finished with this record. */
bool checkpoint_is_done(const struct checkpoint *checkpoint, const struct claim *claim);

/* Adds the mark for what waits now, after offset and read have been set. Sorts `heads`. Targets
 * that are overdue at now_ms get floors of their own, so that they do not pin the others'. */
void checkpoint_add_mark(struct checkpoint *checkpoint, struct head *heads, size_t head_count,
                         int64_t configured_delay_ms, int64_t now_ms);

/* What to do with the rows that a store has of a partition, given the group's checkpoint. */
enum custody {
    CUSTODY_RESUME,  /* Nobody has moved on since: if the partition is ours, carry on with them. */
    CUSTODY_KEEP,    /* Someone is reading them again from Kafka, and is not through yet. */
    CUSTODY_DROP,    /* That reader has them all. */
    CUSTODY_DELIVER, /* Reading was broken off: they may be the last copies. */
};

enum custody checkpoint_custody(const struct checkpoint *checkpoint, int64_t writer,
                                int64_t lineage, int64_t position);

#endif
