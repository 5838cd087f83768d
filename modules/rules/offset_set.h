/* A set of a partition's offsets: a bitmap in which equal words are kept as one run. So a range
 * costs the same however long it is, and scattered offsets cost three bits each. */
#ifndef RULES_OFFSET_SET_H
#define RULES_OFFSET_SET_H

#include "base/slice.h"

/* Offsets lie from 0 up to this. */
#define OFFSET_LIMIT (INT64_C(1) << 62)

/* All zero, it is empty. */
struct offset_set {
    struct offset_run {
        int64_t from, to; /* Words of 64 offsets. */
        uint64_t bits;    /* Of each of them; never 0. */
    } * runs;
    size_t run_count, capacity;
};

/* Leaves it empty. */
void offset_set_clear(struct offset_set *set);

static inline bool offset_set_is_empty(const struct offset_set *set)
{
    return set->run_count == 0;
}

bool offset_set_has(const struct offset_set *set, int64_t offset);
int64_t offset_set_count(const struct offset_set *set);

/* One past its highest offset, or 0. */
int64_t offset_set_end(const struct offset_set *set);

/* The first offset from `offset` on that it has, or OFFSET_LIMIT; and the first that it lacks. */
int64_t offset_set_next(const struct offset_set *set, int64_t offset);
int64_t offset_set_next_gap(const struct offset_set *set, int64_t offset);

/* The first offset from `offset` on that `set` has and `without` lacks, or OFFSET_LIMIT. */
int64_t offset_set_next_without(const struct offset_set *set, const struct offset_set *without,
                                int64_t offset);

/* The first offset from `offset` on that neither has. */
int64_t offset_set_next_in_neither(const struct offset_set *one, const struct offset_set *other,
                                   int64_t offset);

/* From `from` up to, but not at, `to`. Those that return a truth say whether the set grew. */
bool offset_set_add(struct offset_set *set, int64_t from, int64_t to);
void offset_set_remove(struct offset_set *set, int64_t from, int64_t to);
bool offset_set_merge(struct offset_set *set, const struct offset_set *other);

/* Borrows up to `count` runs from the one numbered `first`, as a set that must not be changed. */
struct offset_set offset_set_part(const struct offset_set *set, size_t first, size_t count);

/* Appends three varints for each run: the words since the last one's end, its words, its bits. */
void offset_set_encode(const struct offset_set *set, GString *out);

/* Adds what the bytes hold. Returns false, having added some, if they are no encoded set. */
bool offset_set_decode(struct offset_set *set, struct slice bytes);

#endif
