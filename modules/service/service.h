/* The running service: its parts, and their start and orderly end.
 *
 *   topics    creates and checks retryd's topics, before anything else starts
 *   journal   follows the state topic and the dead-letter topic
 *   group     owns partitions, and commits their checkpoints
 *   intake    stores what is read from them; overflow fetches what had no room
 *   release   sends what is due to its target, or to the dead-letter topic
 *   jobs      replays and discards dead letters */
#ifndef SERVICE_SERVICE_H
#define SERVICE_SERVICE_H

#include "base/config.h"
#include "base/task.h"
#include "core/wrapper.h"

enum service_end {
    SERVICE_RUNNING,
    SERVICE_STOPPED, /* It has left the group. */
    SERVICE_GAVE_UP, /* The drain ran out of time. Closing the Kafka clients could hang. */
    SERVICE_CORRUPT, /* Close it and open it again, which rebuilds the store. */
    SERVICE_FAILED,
};

struct service {
    struct config *config;
    int64_t started_ms;
    enum service_end end;
    bool is_stopping;
    int64_t stop_deadline_ms;
    int64_t store_logged_ms;
    struct task sweep, stop;

    struct db *db;
    struct backlog *backlog;
    struct admin *admin;
    struct producer *producer;

    struct metrics *metrics;
    struct targets *targets;
    struct topics *topics;
    struct timekeeper *timekeeper;
    struct journal *journal;
    struct group *group;
    struct intake *intake;
    struct overflow *overflow;
    struct release *release;
    struct jobs *jobs;
};

/* Borrows the configuration. The service runs on the default loop, and breaks that when it sets
 * `end`. Returns NULL with err set if it cannot start. */
struct service *service_open(struct config *config, struct error *err);

/* Drains and leaves the group, within [retry] drain_timeout. */
void service_stop(struct service *service);

void service_close(struct service *service);

/* Takes over the [target:NAME] sections of `fresh`, and leaves the old ones there. */
void service_reload(struct service *service, struct config *fresh);

/* What keeps it from being ready, or NULL. */
const char *service_unready_reason(const struct service *service);

/* For the parts. */

void service_end(struct service *service, enum service_end end);

/* Logs a failure of the store, and ends the service if the file is corrupt. Returns -1. */
int service_store_failed(struct service *service, const struct error *err);

/* db_check, with that on failure. */
int service_check_store(struct service *service);

/* The fields that a log line about a record has. */
struct json_t *service_log_fields(const struct wrapper *wrapper);

#endif
