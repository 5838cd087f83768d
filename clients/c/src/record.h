/* A record as read: whose it is, which attempt, and how its handler failed. No I/O. */
#ifndef RETRYD_RECORD_H
#define RETRYD_RECORD_H

#include "config.h"

enum {
    RETRYD_ID_MAX = RETRYD_TOPIC_MAX + RETRYD_NAME_MAX + 64,
    RETRYD_REQUEST_ID_MAX = 256,
    RETRYD_MESSAGE_MAX = 2048,
};

enum retryd_verdict {
    RETRYD_NOT_FAILED,
    RETRYD_RETRY,
    RETRYD_RETRY_AFTER,
    RETRYD_RETRY_NEVER,
};

struct retryd_record {
    const retryd_config *config;
    const rd_kafka_message_t *message;
    const char *read_from;
    struct retryd_header *headers;

    struct retryd_wire fresh; /* The record taken as new. */
    char fresh_id[RETRYD_ID_MAX + 1];
    char fresh_request_id[RETRYD_REQUEST_ID_MAX + 1];

    struct retryd_wire state; /* Its retryd-state header, if that is honoured. */
    uint64_t *state_memory;   /* Its options, and then its bytes. */

    const struct retryd_wire *known; /* Whichever of the two the handler is told about. */
    char *id, *request_id, *topic;   /* known's, as C strings. */

    enum retryd_verdict verdict;
    uint64_t after_ms;
    struct retryd_failure failure;
    char failure_type[RETRYD_TYPE_MAX + 1];
    char failure_message[RETRYD_MESSAGE_MAX + 1];
};

/* retryd_record_new without librdkafka. original.topic is also a C string. Borrows what original
 * points to until the record is freed. */
retryd_record *retryd_record_read(const retryd_config *config,
                                  const struct retryd_original *original, retryd_error *error);

/* What retryd_fail and its siblings do. Returns -1. */
int retryd_record_fail(retryd_record *record, enum retryd_verdict verdict, struct retryd_bytes type,
                       struct retryd_bytes message);

#endif
