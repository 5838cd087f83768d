/* Opens and closes librdkafka handles. They are served through events only, so none of
 * our code runs on librdkafka's threads. */
#ifndef RETRYD_KAFKA_H
#define RETRYD_KAFKA_H

#include "config.h"
#include "properties.h"

#include <time.h>

struct retryd_kafka {
    rd_kafka_t *handle;      /* NULL while closed. */
    rd_kafka_queue_t *queue; /* All its events. */
};

/* Does not wait for the network. A byte is written to wake_fd when the queue turns non-empty. */
int retryd_kafka_open(struct retryd_kafka *kafka, const retryd_config *config,
                      enum retryd_role role, int wake_fd, retryd_error *error);

/* Drops whatever is queued. Destroying a handle can hang, so after timeout_ms that is left to
 * finish in the background. Accepts a closed one. */
void retryd_kafka_close(struct retryd_kafka *kafka, int timeout_ms);

/* Logs a log or error event, and ignores any other. */
void retryd_kafka_log_event(const retryd_config *config, rd_kafka_event_t *event);

int64_t retryd_clock_ms(clockid_t clock);

#endif
