/* One run of `retryd doctor`: what its checks share, and the checks in their order.
 * Everything here blocks, running the loop meanwhile. */
#ifndef DOCTOR_EXAM_H
#define DOCTOR_EXAM_H

#include "cluster/topic_settings.h"
#include "doctor/report.h"
#include "sys/inspect.h"

struct exam {
    const struct config *config;
    int64_t timeout_ms;
    char *probe_topic; /* PREFIX-doctor: where the test record is delivered. */
    struct report *report;
    struct inspector *inspector;
    struct admin *admin;
    const struct cluster *cluster; /* Once check_connection has passed. */
    bool may_join;                 /* Set by check_topics. */
};

/* An admin_answer that lasts. Of members it keeps only the count. */
struct reply {
    struct admin_answer answer;
    struct error problem;
    bool has_come;
};

/* An admin_callback whose context is a struct reply. */
admin_callback reply_keep;

enum admin_result reply_await(struct reply *reply);

/* NULL if the topic does not exist, or this user may not describe it. */
const struct cluster_topic *exam_find_topic(const struct exam *exam, const char *name);

/* The remedy for a missing right. `kind` is "topic" or "group". */
void exam_mend_right(struct exam *exam, const char *operation, const char *kind, const char *name);

/* Reports a right that is not granted, and returns whether it is. `loss` says what cannot work. */
bool exam_need_right(struct exam *exam, enum permit permit, const struct error *err,
                     enum verdict verdict, const char *operation, const char *topic,
                     const char *loss);

void check_store(struct exam *exam);

/* Returns whether the other checks can reach the cluster. */
bool check_connection(struct exam *exam);

void check_topics(struct exam *exam);
void check_targets(struct exam *exam);

/* The clock too, because it takes a record to learn the broker's time. */
void check_round_trip(struct exam *exam);

#endif
