/* Questions to the cluster and changes to it. Each answer comes once, from the loop. */
#ifndef IO_ADMIN_H
#define IO_ADMIN_H

#include "config/config.h"
#include "io/consumer.h"

struct admin;

enum admin_result {
    ADMIN_DONE,
    ADMIN_FAILED,      /* Try again later. */
    ADMIN_DENIED,      /* Not permitted, or not supported by the broker. */
    ADMIN_NO_TOPIC,    /* It does not exist. */
    ADMIN_FEW_BROKERS, /* Fewer than the replication asked for. */
};

/* The settings of a topic that retryd looks at. */
enum topic_setting {
    TOPIC_CLEANUP,
    TOPIC_RETENTION_MS,
    TOPIC_RETENTION_BYTES,
    TOPIC_RECORD_BYTES,
    TOPIC_TIME_TYPE,
    TOPIC_SETTING_COUNT,
};

static inline const char *topic_setting_name(enum topic_setting setting)
{
    static const char *const names[] = { "cleanup.policy", "retention.ms", "retention.bytes",
                                         "max.message.bytes", "message.timestamp.type" };
    return names[setting];
}

struct admin_member {
    const char *id, *client_id, *host;
    struct partition_offset *partitions;
    size_t partition_count;
};

/* Valid during the callback. */
struct admin_answer {
    enum admin_result result;
    int code; /* librdkafka's. */
    const char *problem;
    bool lacks_right;     /* ADMIN_DENIED by an ACL, not by a policy or for lack of support. */
    bool is_brokers_word; /* ADMIN_FAILED by the broker's own answer, not for lack of one. */
    /* From admin_describe. */
    unsigned unreported; /* A bit for each enum topic_setting that the broker has left out. */
    bool is_compacted, is_deleting;
    bool has_append_time;
    bool is_time_type_chosen; /* It is set on the topic, and not the broker's default. */
    int64_t max_record_bytes;
    int64_t retention_ms;    /* -1: for ever. */
    int64_t retention_bytes; /* -1: no limit. */
    /* From admin_list_members. */
    struct admin_member *members;
    size_t member_count;
    bool is_rebalancing; /* Then they have no partitions, and former members are among them. */
};

typedef void admin_callback(void *context, const struct admin_answer *answer);

struct admin *admin_open(const struct config *config, struct error *err);

/* Drops the answers that are still to come. Accepts NULL. */
void admin_close(struct admin *admin);

void admin_describe(struct admin *admin, const char *topic, admin_callback *callback,
                    void *context);

void admin_list_members(struct admin *admin, const char *group, admin_callback *callback,
                        void *context);

/* `settings` is name, value, ..., NULL. A replication of -1 is the broker's default. A topic that
 * exists already counts as done. */
void admin_create(struct admin *admin, const char *topic, int partitions, int replication,
                  const char *const *settings, admin_callback *callback, void *context);

/* Sets `settings`, which are as above, and leaves the topic's others as they are. An empty value
 * restores the broker's default. With `is_trial` the broker only says whether it would. */
void admin_alter(struct admin *admin, const char *topic, const char *const *settings, bool is_trial,
                 admin_callback *callback, void *context);

/* Sets each offset to where the partition ends for a reader of committed records, or to -1 if the
 * broker does not say. Borrows the partitions, of which there is at least one, until it calls back.
 */
void admin_list_ends(struct admin *admin, struct partition_offset *partitions, size_t count,
                     void (*callback)(void *context), void *context);

/* Deletes the records below each offset. */
void admin_trim(struct admin *admin, const struct partition_offset *offsets, size_t count,
                admin_callback *callback, void *context);

#endif
