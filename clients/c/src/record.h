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
    RETRYD_UNAVAILABLE,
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

    struct retryd_bytes receipt; /* The header, if it may be answered. */

    struct retryd_order order; /* The place that its wrapper would have. */
    int64_t done;              /* Its key's, if a table has seen it. Else RETRYD_ABSENT. */

    enum retryd_verdict verdict;
    uint64_t after_ms;
    struct retryd_bytes dependency;
    char dependency_text[RETRYD_DEPENDENCY_MAX + 1];
    struct retryd_failure failure;
    char failure_type[RETRYD_TYPE_MAX + 1];
    char failure_message[RETRYD_MESSAGE_MAX + 1];
};

/* retryd_record_new for the ready loop. */
retryd_record *retryd_record_of(const retryd_config *config, const rd_kafka_message_t *message,
                                retryd_error *error);

/* retryd_record_new without librdkafka. original.topic is also a C string. Borrows what original
 * points to until the record is freed. */
retryd_record *retryd_record_read(const retryd_config *config,
                                  const struct retryd_original *original, retryd_error *error);

/* The caller frees *list, which borrows from headers. */
int retryd_list_headers(const rd_kafka_headers_t *headers, struct retryd_header **list,
                        size_t *count, retryd_error *error);

/* The last one that is not empty, whatever the case of its name. */
struct retryd_bytes retryd_record_header(const retryd_record *record, const char *name);

/* Whether it is another group's retry. */
bool retryd_record_is_foreign(const retryd_record *record);

/* What its wrapper starts from: a delivery to every group becomes this group's own record. */
const struct retryd_wire *retryd_record_wire(const retryd_record *record);

/* Its outage before this call. A replay has none. */
struct retryd_outage retryd_record_outage(const retryd_record *record);

/* Whether the handler has said that the dependency of outage is unavailable. */
bool retryd_record_has_same_outage(const retryd_record *record, const struct retryd_outage *outage);

/* These three tell what the verdict comes to. A patient record waits, and takes no option. A
 * finished one holds up its key no longer. */
bool retryd_record_is_patient(const retryd_record *record, int64_t now_ms);
bool retryd_record_is_dead(const retryd_record *record, int64_t now_ms);
bool retryd_record_is_finished(const retryd_record *record, int64_t now_ms);

/* What retryd_fail and its siblings do. Returns -1. */
int retryd_record_fail(retryd_record *record, enum retryd_verdict verdict, struct retryd_bytes type,
                       struct retryd_bytes message);

#endif
