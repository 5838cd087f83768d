/* The settings that retryd's own topics need, and what is wrong with those that one has. */
#ifndef CLUSTER_TOPIC_SETTINGS_H
#define CLUSTER_TOPIC_SETTINGS_H

#include "io/admin.h"

/* What a setting does if it stays as it is, from the least to the worst. */
enum harm {
    HARM_NONE,
    HARM_SLIGHT, /* Records can be repeated or mistimed, or the topic grows. */
    HARM_STALL,  /* Large records are held up. */
    HARM_EXPIRY, /* What must be kept for ever expires, unless it is copied forward. */
    HARM_LOSS,
};

struct topic_fault {
    enum topic_setting setting;
    char value[24]; /* What mends it. It never keeps less, or takes less, than the topic does. */
    enum harm harm;
    const char *why; /* Words that follow the topic's name. */
    bool is_chosen;  /* Someone set it on purpose, and it is theirs to change. */
};

struct topic_faults {
    size_t count;
    struct topic_fault all[TOPIC_SETTING_COUNT]; /* In an order in which each is safe to mend. */
};

int topic_partitions(const struct config *config, const char *name);

/* What a topic is created with, as name, value, ..., NULL: first cleanup.policy, and after the
 * TOPIC_SETTING_COUNT that it needs, those that only help. Free it with g_strfreev. */
char **topic_settings(const struct config *config, const char *name);

struct topic_faults topic_find_faults(const struct config *config, const char *name,
                                      const struct admin_answer *found);

/* Its retention.ms or max.message.bytes, which a cluster may cap; -1 for another setting. */
int64_t topic_limit(const struct admin_answer *found, enum topic_setting setting);

/* The next value to try for such a limit: whole days or MiB, half-way from what the topic has to
 * what the cluster has refused. Returns 0 if there is none between them. */
int64_t topic_compromise(const struct admin_answer *found, enum topic_setting setting,
                         int64_t refused);

enum harm topic_worst_harm(const struct topic_faults *faults);

/* These return text for the caller to free. */

/* "TOPIC needs ..., or ...; and needs ...". */
char *topic_explain_faults(const char *name, const struct topic_faults *faults);

/* A sentence on the settings that the broker has left out, or NULL if there are none. */
char *topic_explain_unreported(const char *name, const struct admin_answer *found);

/* Shell commands, for Kafka's own tools. */
char *topic_mending_command(const struct config *config, const char *name,
                            const struct topic_faults *faults);
char *topic_creation_command(const struct config *config, const char *name, int partitions,
                             const char *const *settings);

#endif
