/* The partitions that a consumer owns: how far each may be committed, and which are paused.
 * Nothing here waits for the network. */
#ifndef RETRYD_ASSIGNMENT_H
#define RETRYD_ASSIGNMENT_H

#include "pair.h"

struct retryd_assignment {
    struct retryd_kafka *kafka;
    retryd_publisher *publisher;
    TAILQ_HEAD(, retryd_partition) partitions;
    struct retryd_partition *last_found;
    bool is_assigned;
    /* Those that the group has asked back, and that wait for their acknowledgements. */
    rd_kafka_topic_partition_list_t *revoked;
    int64_t revoke_by_ms;
    int commits_in_flight;
    int64_t next_commit_ms;
    rd_kafka_resp_err_t commit_error; /* The latest commit's. */
    struct retryd_room room;
};

/* Borrows kafka and publisher until retryd_assignment_clear. */
void retryd_assignment_init(struct retryd_assignment *assignment, struct retryd_kafka *kafka,
                            retryd_publisher *publisher);
void retryd_assignment_clear(struct retryd_assignment *assignment);

/* NULL if the partition is not ours. */
struct retryd_partition *retryd_assignment_find(struct retryd_assignment *assignment,
                                                const char *topic, int32_t number);

/* Notes where reading began, unless that is known, and has it committed at once: a successor
 * without a commit would start at auto.offset.reset, perhaps beyond a failed record. */
void retryd_assignment_start_at(struct retryd_assignment *assignment,
                                struct retryd_partition *partition, int64_t offset);

/* Under key order these two take up an assignment, in place of retryd_assignment_rebalance. The
 * first returns NULL when out of memory. */
struct retryd_pair *retryd_assignment_add_pair(struct retryd_assignment *assignment,
                                               const rd_kafka_topic_partition_t *source,
                                               const rd_kafka_topic_partition_t *own);
void retryd_assignment_accept(struct retryd_assignment *assignment,
                              rd_kafka_topic_partition_list_t *list);

/* Takes a rebalance event. Revoked partitions are given up by retryd_assignment_serve, once their
 * wrappers are acknowledged or at revoke_by_ms. */
int retryd_assignment_rebalance(struct retryd_assignment *assignment, rd_kafka_event_t *event,
                                int64_t revoke_by_ms, retryd_error *error);

/* Takes the event that answers a commit. Fails if the broker has no room for a table. */
int retryd_assignment_committed(struct retryd_assignment *assignment, rd_kafka_event_t *event,
                                retryd_error *error);

/* Gives up what is revoked, commits when that is due, and keeps just the held and the crowded
 * partitions paused, or all of them. */
void retryd_assignment_serve(struct retryd_assignment *assignment, bool pause_all);

/* Sends a commit of every safe offset that has changed. */
void retryd_assignment_commit(struct retryd_assignment *assignment);

bool retryd_assignment_is_ready(const struct retryd_assignment *assignment);

#endif
