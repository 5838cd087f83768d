/* Follows the dead-letter topic into the store, on every instance alike.
 *
 * Dead letters take at most half of the store and never its last quarter, which is for waiting
 * records. Those that do not fit stay on their topic until others are resolved. */
#ifndef DEAD_INDEX_H
#define DEAD_INDEX_H

#include "cluster/follower.h"

struct dead_index {
    struct follower follower;
    bool is_full;
    bool is_built;         /* Since a start or a new log, it has had all of it or been full. */
    int64_t replaced_logs; /* How often a partition has proved to be another log. */

    int64_t room_bytes; /* Counted down during a batch; ABSENT between two. */
    int64_t logged_ms;
};

void dead_index_init(struct dead_index *index, struct instance *instance);

/* How many records of the topic have yet to be indexed. */
int64_t dead_index_unread(const struct dead_index *index);

/* Whether it is catching up, as after a start or once there is room again. Records that have only
 * just come do not count. */
bool dead_index_is_behind(const struct dead_index *index);

#endif
