/* The other instances, as each has introduced itself after its latest assignment. */
#ifndef NODE_ROSTER_H
#define NODE_ROSTER_H

#include "base/json.h"

struct peer {
    int64_t id;
    char *name, *member_id;
    bool is_spare; /* It owns no partition, so nothing else shows that its answer is due. */
    int64_t heard_ms;
};

/* An array of struct peer, for g_ptr_array_unref. */
GPtrArray *roster_new(void);

/* What an instance says of itself, and taking that in. */
json_t *roster_introduction(const char *name, const char *member_id, bool is_spare);
void roster_hear(GPtrArray *roster, int64_t from, const json_t *introduction, int64_t now_ms);

void roster_forget_before(GPtrArray *roster, int64_t at_ms);

#endif
