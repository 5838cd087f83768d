/* Looks up, creates and changes topics. Every call blocks, for up to 30 s a request. */
#ifndef RETRYD_ADMIN_H
#define RETRYD_ADMIN_H

#include "retryd.h"

enum {
    /* A topic that was just created takes a moment to reach every broker. */
    RETRYD_TOPIC_GRACE_MS = 5000,
};

struct retryd_admin {
    rd_kafka_t *handle;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *replies;
};

struct retryd_topic_settings {
    size_t count;
    struct {
        const char *name;
        char value[24];
    } items[4];
};

/* Borrows handle until retryd_admin_close. */
void retryd_admin_open(struct retryd_admin *admin, rd_kafka_t *handle);
void retryd_admin_close(struct retryd_admin *admin);

/* The rest return librdkafka's code, and fill in error unless that is 0. */

rd_kafka_resp_err_t retryd_admin_find(const struct retryd_admin *admin, const char *topic,
                                      int wait_ms, int *partition_count, retryd_error *error);

/* On success the caller destroys *description. */
rd_kafka_resp_err_t retryd_admin_describe(const struct retryd_admin *admin, const char *topic,
                                          rd_kafka_event_t **description, retryd_error *error);

/* Succeeds too if the topic exists, and waits until it can be found. */
rd_kafka_resp_err_t retryd_admin_create(const struct retryd_admin *admin, const char *topic,
                                        int partition_count,
                                        const struct retryd_topic_settings *settings,
                                        retryd_error *error);

/* Gives topic so many partitions, unless it has them, and waits until they can be found. */
rd_kafka_resp_err_t retryd_admin_grow(const struct retryd_admin *admin, const char *topic,
                                      int partition_count, retryd_error *error);

/* Its request and its reply, for a loop that must not block. options may be NULL. */
void retryd_admin_ask_to_grow(rd_kafka_t *handle, const char *topic, int partition_count,
                              const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies);
rd_kafka_resp_err_t retryd_admin_grown(rd_kafka_event_t *reply, retryd_error *error);

/* Keeps whatever else description says that the topic has set. */
rd_kafka_resp_err_t retryd_admin_change(const struct retryd_admin *admin, const char *topic,
                                        rd_kafka_event_t *description,
                                        const struct retryd_topic_settings *settings,
                                        retryd_error *error);

/* "" if description is NULL or lacks the setting. */
const char *retryd_admin_setting(rd_kafka_event_t *description, const char *name);

#endif
