/* The other instances, as each has introduced itself after its latest assignment. */
#ifndef NODE_ROSTER_H
#define NODE_ROSTER_H

#include "base/json.h"

struct peer {
    int64_t id;
    char *name, *member_id;
    bool is_spare;      /* It owns no partition, so nothing else shows that its answer is due. */
    bool is_first;      /* It owns the first partition. */
    int64_t assignment; /* The listener's when it spoke; 0 if that was between two. */
};

/* An array of struct peer, for g_ptr_array_unref. */
GPtrArray *roster_new(void);

/* What an instance says of itself, and taking that in. */
json_t *roster_introduction(const char *name, const char *member_id, bool is_spare, bool is_first);
void roster_hear(GPtrArray *roster, int64_t from, const json_t *introduction, int64_t assignment);

/* Every member speaks after every rebalance, so this forgets those that have not since the last
 * assignment. */
void roster_begin_assignment(GPtrArray *roster, int64_t assignment);

#endif
