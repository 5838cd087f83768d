/* io/consumer.h, in two halves: consumer.c fetches, and member.c deals with the group. */
#ifndef SIM_CONSUMER_H
#define SIM_CONSUMER_H

#include "group.h"
#include "timeline.h"

/* librdkafka's states. In the two that wait for the engine, it heeds no news of the group. */
enum standing {
    STANDING_OUTSIDE,
    STANDING_TO_JOIN,
    STANDING_JOINING,
    STANDING_TO_ACCEPT,
    STANDING_STEADY,
    STANDING_TO_GIVE_UP,
    STANDING_LEFT,
};

struct consumer {
    struct host *host;
    const struct consumer_events *events;
    void *context;

    GPtrArray *feeds;
    struct timer fetch, hand_over;
    int64_t poll_ends_us[BROKERS]; /* When a fetch that finds nothing returns; 0 with none out. */

    const char **topics;
    enum standing standing;
    struct member *member;
    struct member had; /* Its last assignment. */
    int generation;
    bool is_leaving, is_lost, joins_again;
    int64_t accepted_us, answered_us, beat_us;
    GQueue errands; /* Commits, and questions about them. */
    int questions;
    struct timer attend;
};

void consumers_begin(void);

/* For brokers.on_change. */
void consumers_wake(const struct partition *partition);

/* Whether the partition's owner was handed all of it a good while ago, and has asked for no pause.
 */
bool consumers_have_read(const struct partition *partition);

/* Since when its owner has had it; NEVER if it has none. */
int64_t consumers_owned_since_us(const struct partition *partition);

/* Between the halves. */
void consumer_drop_feeds(struct consumer *consumer);
void member_attend(void *consumer);

#endif
