/* The parts of one instance. node/node.h opens and closes them. */
#ifndef NODE_PARTS_H
#define NODE_PARTS_H

#include "cluster/instance.h"

struct node {
    struct instance instance;
    struct retry *retry;
    struct dead_letters *dead_letters;
    struct fleet *fleet;
    struct erasure *erasure;
    GQueue catch_ups;
    int64_t stop_deadline_ms;
    int sweeps;
    struct waiting_count *count; /* Under way, to find the oldest record; or NULL. */
    struct task sweep, stop, find_oldest, shrink;
};

#endif
