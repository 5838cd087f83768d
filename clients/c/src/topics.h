/* The start-up checks on a source topic, and what the group's own must be like. */
#ifndef RETRYD_TOPICS_H
#define RETRYD_TOPICS_H

#include "publisher.h"

/* What the checks have found. */
struct retryd_source {
    bool is_compacted;
    bool has_own_topic;                   /* It is ready to be a destination. */
    char own_topic[RETRYD_TOPIC_MAX + 1]; /* Empty if it is not to be read. */
};

/* retryd_publisher_add_topics. subscription may be NULL. Blocks. */
int retryd_topics_prepare(retryd_publisher *publisher, const char *topic,
                          rd_kafka_topic_partition_list_t *subscription,
                          struct retryd_source *source, retryd_error *error);

/* Says why retries cannot return to a compacted topic. Returns -1. */
int retryd_topics_refuse_compacted(const char *topic, retryd_error *error);

#endif
