/* Reads partitions: those that a consumer group gives it, or those that it is told to follow.
 * No call waits for the network. */
#ifndef IO_CONSUMER_H
#define IO_CONSUMER_H

#include "config/config.h"
#include "wire/record.h"

struct consumer;

/* A partition with an offset, and for a commit its metadata. */
struct partition_offset {
    const char *topic;
    int32_t partition;
    int64_t offset; /* -1: none; for reading, the beginning. */
    struct slice metadata;
    const char *problem; /* In `committed`: why this one has no answer, as static text, or NULL. */
};

enum commit_result { COMMIT_DONE, COMMIT_FAILED, COMMIT_TOO_LARGE };

/* Arguments are valid during the call. A record's topic ends in a NUL. */
struct consumer_events {
    void (*record)(void *context, const struct record *record);
    void (*end)(void *context, const struct partition_offset *end);
    /* After each run of the two above, and before any of those below. */
    void (*batch_end)(void *context);
    /* Optional: the topic, or the partition, does not exist. */
    void (*missing)(void *context, const char *topic);

    /* For a member of the group. Answer these two, at leisure, with consumer_accept and
     * consumer_give_up. `is_lost`: others may have the partitions already. */
    void (*assigned)(void *context, const struct partition_offset *partitions, size_t count);
    void (*revoked)(void *context, bool is_lost);
    /* The answers to consumer_commit and consumer_ask_committed. `problem` is NULL on success,
     * also if only some topics refuse. A commit's are logged, and a question's are marked. */
    void (*commit_done)(void *context, enum commit_result result, const char *problem);
    void (*committed)(void *context, const struct partition_offset *partitions, size_t count,
                      const char *problem);
};

struct consumer *consumer_open(const struct config *config, const struct consumer_events *events,
                               void *context, struct error *err);

/* Does not leave the group; see consumer_leave. Accepts NULL. */
void consumer_close(struct consumer *consumer);

/* Joins the group, for the retry topics and the adopted ones. A member gives up its partitions
 * and joins again. */
void consumer_join(struct consumer *consumer, const struct config *config);
void consumer_accept(struct consumer *consumer, const struct partition_offset *starts,
                     size_t count);
void consumer_give_up(struct consumer *consumer);
void consumer_commit(struct consumer *consumer, const struct partition_offset *offsets,
                     size_t count);
/* Only the latest question is answered. */
void consumer_ask_committed(struct consumer *consumer, const struct partition_offset *partitions,
                            size_t count);
void consumer_leave(struct consumer *consumer);
bool consumer_has_left(const struct consumer *consumer);

/* Its name in the group, for the caller to free; empty before it has joined. */
char *consumer_member_id(const struct consumer *consumer);

/* Why the consumer can never work again, or NULL. */
const char *consumer_fatal_error(const struct consumer *consumer);

/* Outside a group. */
void consumer_follow(struct consumer *consumer, const struct partition_offset *start);
void consumer_unfollow(struct consumer *consumer, const char *topic, int32_t partition);

/* After consumer_seek, nothing comes that was fetched before it. It also ends a pause. */
void consumer_pause(struct consumer *consumer, const char *topic, int32_t partition);
void consumer_seek(struct consumer *consumer, const struct partition_offset *start);

/* A partition's first offset and its end, as last fetched; negative before the first fetch. */
void consumer_watermarks(struct consumer *consumer, const char *topic, int32_t partition,
                         int64_t *low, int64_t *high);

/* Whether a topic that it follows, or has joined for, has this partition, which it does not read.
 */
bool consumer_knows_partition(struct consumer *consumer, const char *topic, int32_t partition);

/* For the files in sys/. */
struct rd_kafka_topic_partition_list_s;
struct rd_kafka_topic_partition_list_s *
partition_list_new(const struct partition_offset *partitions, size_t count);

#endif
