/* The coordinator of the one consumer group: eager rebalances, round robin, session timeouts. */
#ifndef SIM_GROUP_H
#define SIM_GROUP_H

#include "brokers.h"
#include "io/consumer.h"

enum { ASSIGNED_MAX = 32 };

struct member {
    const char *id;
    const struct host *host;
    const char **topics;
    bool is_known;   /* False once it has left, or its session has run out. */
    bool is_joining; /* It waits for the rebalance to end. */
    int64_t heard_us;
    int generation;
    size_t count;
    struct partition_offset assigned[ASSIGNED_MAX];
};

struct group {
    GPtrArray *members;
    int generation;
    bool is_rebalancing;
    bool checks_generations; /* No broker checks that a committer has the partition. */
};

extern struct group group;

void group_begin(void);

/* Takes a member back, or a new one if it is NULL or no longer known. */
struct member *coordinator_join(struct member *member, const struct host *host,
                                const char **topics);
void coordinator_leave(struct member *member);

/* The members notice within a while, and rebalance if the partitions are not the same. */
void coordinator_note_topics(void);

/* `member` is NULL for one that has not joined. */
enum commit_result coordinator_commit(const struct member *member, int generation,
                                      const struct partition_offset *offsets, size_t count);

/* Only an empty group's can be deleted. Returns whether they were. */
bool coordinator_delete_offsets(void);

#endif
