/* The settings, the topic names that follow from them, and the user's hooks. */
#ifndef RETRYD_CONFIG_H
#define RETRYD_CONFIG_H

#include "text.h"

enum {
    RETRYD_TOPIC_MAX = 249, /* Kafka's limit. */
    RETRYD_NAME_MAX = 255,
    RETRYD_TYPE_MAX = 256,
    RETRYD_TIERS_MAX = 64,
    RETRYD_NEVER_TYPES_MAX = 64,
};

struct retryd_policy {
    uint64_t delays_ms[RETRYD_DELAYS_MAX];
    size_t count;
    retryd_destination destination;
    bool is_destination_chosen;
};

struct retryd_tier {
    uint64_t delay_ms;
    char topic[RETRYD_TOPIC_MAX + 1];
};

struct retryd_config {
    retryd_error mistake; /* The first one; empty while there is none. */
    char group[RETRYD_NAME_MAX + 1];
    struct retryd_policy policy;
    char never_types[RETRYD_NEVER_TYPES_MAX][RETRYD_TYPE_MAX + 1];
    size_t never_type_count;
    uint64_t patience_ms;
    bool is_ordered;
    retryd_on_dead on_dead;

    struct retryd_tier tiers[RETRYD_TIERS_MAX];
    size_t tier_count;
    char dead_letter_topic[RETRYD_TOPIC_MAX + 1];
    bool has_explicit_tiers;
    bool has_explicit_dead_letter_topic;

    char request_id_header[RETRYD_NAME_MAX + 1];
    unsigned flags;
    rd_kafka_conf_t *kafka;

    retryd_metrics_hook *metrics;
    void *metrics_opaque;
    retryd_log_hook *log;
    void *log_opaque;
    retryd_trace_hook *trace;
    void *trace_opaque;
};

/* Fails with the first mistake made on config, which may be NULL. */
int retryd_config_check(const retryd_config *config, retryd_error *error);

/* Returns a copy of a config without mistakes, for the caller to free. */
retryd_config *retryd_config_copy(const retryd_config *config, retryd_error *error);

/* Where a new policy sends its retries. A loop that the library has not subscribed may not read
 * the own topic, so there that must be chosen. */
retryd_destination retryd_config_destination(const retryd_config *config, bool reads_own_topic);

/* The longest tier that is not above the delay, or else the shortest. */
const char *retryd_config_tier(const retryd_config *config, uint64_t delay_ms);

/* Names the group's own topic for topic, which is topic itself if it already is one. */
int retryd_config_own_topic(const retryd_config *config, const char *topic,
                            char own[RETRYD_TOPIC_MAX + 1], retryd_error *error);

/* Fails unless Kafka accepts topic as a name. */
int retryd_check_topic_name(const char *topic, retryd_error *error);

__attribute__((format(printf, 3, 4))) void retryd_log(const retryd_config *config, int level,
                                                      const char *format, ...);

void retryd_count(const retryd_config *config, retryd_event event, const char *topic,
                  const char *id, const char *reason);

#endif
