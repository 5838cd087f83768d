/* A consumer's committed offsets: writing them, and asking for them. Each topic fares by itself. */
#ifndef SYS_OFFSETS_H
#define SYS_OFFSETS_H

#include <librdkafka/rdkafka.h>

#include "io/consumer.h"
#include "sys/client.h"

struct offsets;

/* Commits through the consumer's `client`, and answers through `events`. */
struct offsets *offsets_new(const struct client *client, const struct config *config,
                            const struct consumer_events *events, void *context);
void offsets_free(struct offsets *offsets);

void offsets_commit(struct offsets *offsets, const struct partition_offset *partitions,
                    size_t count);
void offsets_on_commit_done(struct offsets *offsets, rd_kafka_event_t *event);

/* The partitions of the commits so far are no longer ours. */
void offsets_disown(struct offsets *offsets);

void offsets_ask(struct offsets *offsets, const struct partition_offset *partitions, size_t count);

/* For the caller to free. Borrows from the list. */
struct partition_offset *partitions_of(const rd_kafka_topic_partition_list_t *list);

#endif
