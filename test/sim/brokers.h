/* The Kafka cluster: its topics, and who can reach them. What it has acknowledged it keeps, until a
 * topic is trimmed, compacted or deleted. */
#ifndef SIM_BROKERS_H
#define SIM_BROKERS_H

#include "wire/record.h"
#include "world.h"

enum { PARTITIONS_MAX = 8 };

/* What stands at an offset. Only ENTRY_RECORD reaches a consumer. */
struct entry {
    struct record record;
    enum { ENTRY_RECORD, ENTRY_ABORTED, ENTRY_MARKER, ENTRY_COMPACTED } kind;
};

struct partition {
    struct topic *topic;
    int32_t index;
    int leader;
    GPtrArray *entries; /* By offset, from 0. */
    int64_t low;
    int64_t open_from; /* The first offset of a transaction that is still open, or -1. */
    int64_t closed_us; /* When the last one ended. */
    int64_t committed; /* The group's offset, or -1. It goes with the topic. */
    struct slice metadata;
};

struct topic {
    const char *name;
    bool is_compacted, is_deleting; /* Its cleanup.policy. */
    bool has_append_time, is_deleted;
    int64_t max_record_bytes, retention_ms, tombstone_ms;
    int count;
    struct partition partitions[PARTITIONS_MAX];
};

struct brokers {
    GPtrArray *topics; /* Those that exist. */
    bool is_down[BROKERS];
    int coordinator;
    bool loses_acks;
    const char *forbidden; /* A topic that the nodes may not write to. */

    /* A partition has grown or shrunk; with NULL, the topics have changed. */
    void (*on_change)(const struct partition *partition);
    /* A node is handing a record to its producer, and a broker has appended one of a node's. */
    void (*on_sent)(const struct record *record);
    void (*on_written)(const struct record *record, const struct host *writer);
};

extern struct brokers brokers;

void brokers_begin(void);

/* Whether a request gets there, and whether its answer gets back too. */
bool reaches(const struct host *host, int broker);
bool hears(const struct host *host, int broker);

/* Gives every role of this broker, or with -1 of any, to one that is up. */
void brokers_elect(int broker);

/* Compacts the topics and applies their retention, as their settings say. */
void brokers_clean(void);

struct topic *topic_find(const char *name);
struct partition *partition_find(const char *topic, int64_t index);

/* `settings` is name, value, ..., NULL. */
struct topic *topic_create(const char *name, int partitions, const char *const *settings);
void topic_configure(struct topic *topic, const char *const *settings);
void topic_grow(struct topic *topic, int partitions);
void topic_delete(struct topic *topic);

/* A copy that lasts as long as the history. */
struct record keep_record(const struct record *record);

/* The record's bytes must last as long as the history. */
struct entry *partition_append(struct partition *partition, const struct record *record);
void partition_trim(struct partition *partition, int64_t below);

static inline int64_t partition_high(const struct partition *partition)
{
    return partition->entries->len;
}

/* Where it ends for a reader of committed records. */
static inline int64_t partition_stable(const struct partition *partition)
{
    return partition->open_from >= 0 ? partition->open_from : partition_high(partition);
}

#endif
