/* Adds up the answers of several instances, for a question's `merge`. */
#ifndef NODE_MERGE_H
#define NODE_MERGE_H

#include "base/json.h"

/* Names of members, each list ending in NULL or being NULL: those whose least value counts, and
 * those whose greatest does. */
struct merge_rules {
    const char *const *least, *const *most;
};

/* Adds one object to another. Other integers are summed, also in its objects and arrays. Of any
 * other member the first value stays that is not null. */
void merge_add(json_t *total, json_t *part, struct merge_rules rules);

/* One array from the array `member` of each answer. Rows that have the same `keys` are added up. It
 * is in order of those keys, which end in NULL. */
json_t *merge_rows(const json_t *answers, const char *member, const char *const *keys,
                   struct merge_rules rules);

/* Takes over an array of rows, and returns {"items", "has_more"} with the first `limit` of them in
 * order of this integer member. */
json_t *merge_first(json_t *rows, const char *member, size_t limit);

/* All the answers added up, with this member even if there is none. */
json_t *merge_total(const json_t *answers, const char *member);

#endif
