/* Which partitions the answers of several instances cover.
 *
 * A share is {"sizes": {TOPIC: N}, "owns": {TOPIC: [PARTITION]}, "behind": {TOPIC: [PARTITION]}}:
 * the partitions that an instance knows of, those that are its own, and those of them that it
 * cannot vouch for. Shares come from outside, and what makes no sense in them is passed over. */
#ifndef RULES_COVERAGE_H
#define RULES_COVERAGE_H

#include "base/json.h"

/* Adds a partition to a share's "owns" or "behind". */
void share_add(json_t *share, const char *list, const char *topic, int32_t partition);

struct coverage {
    bool has_gap;              /* A partition has no owner among them. */
    bool has_overlap;          /* One has two. */
    json_t *covered, *missing; /* Arrays of {topic, partition}, in order. */
};

/* `shares` is an array. */
struct coverage coverage_of(const json_t *shares);
void coverage_clear(struct coverage *coverage);

/* "TOPIC [0, 2], OTHER [1]", cut short if they are many. For the caller to free. */
char *coverage_format(const json_t *partitions);

#endif
