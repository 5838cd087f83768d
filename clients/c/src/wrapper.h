/* Applies the policy to a failed record, or makes a follower: the Kafka record to publish. */
#ifndef RETRYD_WRAPPER_H
#define RETRYD_WRAPPER_H

#include "record.h"

/* Or a receipt or a cancel, which have no value. Owns everything that it points to. */
struct retryd_wrapper {
    char topic[RETRYD_TOPIC_MAX + 1];
    int32_t partition;    /* RD_KAFKA_PARTITION_UA leaves it to the key. */
    int64_t timestamp_ms; /* 0: when it is produced. */
    void *key;            /* NULL for a null key. */
    size_t key_size;
    void *value;
    size_t value_size;
    rd_kafka_headers_t *headers; /* NULL if it has none. */
    retryd_event event;          /* What its acknowledgement counts as. */
    uint32_t attempt;
    uint64_t delay_ms;
    const char *dead_reason; /* Static. NULL unless this is a dead letter. */
};

/* Fills in wrapper, for the caller to clear on success. reads_own_topic is for
 * retryd_config_destination. No I/O. */
int retryd_wrapper_make(struct retryd_wrapper *wrapper, const retryd_record *record,
                        bool reads_own_topic, int64_t now_ms, retryd_error *error);

/* The steps of making one. */
void retryd_wrapper_start(struct retryd_wrapper *wrapper, const char *topic);
void retryd_wrapper_add_header(struct retryd_wrapper *wrapper, const char *name,
                               struct retryd_bytes value);
/* Uses up wire, which is NULL for no value. Clears wrapper on failure. */
int retryd_wrapper_fill(struct retryd_wrapper *wrapper, struct retryd_bytes key,
                        struct retryd_wire *wire, retryd_error *error);

void retryd_wrapper_clear(struct retryd_wrapper *wrapper);

/* Queues a copy on producer. */
rd_kafka_resp_err_t retryd_wrapper_produce(const struct retryd_wrapper *wrapper,
                                           rd_kafka_t *producer, void *message_opaque);

#endif
