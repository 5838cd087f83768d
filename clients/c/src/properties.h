/* librdkafka's properties: our defaults, those that a user may not change, and each role's. */
#ifndef RETRYD_PROPERTIES_H
#define RETRYD_PROPERTIES_H

#include "retryd.h"

enum retryd_role {
    RETRYD_CONSUMER,
    /* A producer whose codec the broker refuses is replaced by the next, up to a plain one. */
    RETRYD_PRODUCER,
    RETRYD_PLAIN_PRODUCER,
    RETRYD_SINGLE_PRODUCER, /* Puts each record in a batch of its own, as small as it can be. */
    RETRYD_SINGLE_GZIP_PRODUCER,
    RETRYD_SINGLE_PLAIN_PRODUCER,
};

/* The properties that a user starts from and may change. */
rd_kafka_conf_t *retryd_properties_new(void);

/* Sets a user's property, unless the delivery guarantee forbids it. */
int retryd_properties_set(rd_kafka_conf_t *conf, const char *name, const char *value,
                          retryd_error *error);

/* Chooses the assignor that key order needs, unless the user has chosen against it. */
int retryd_properties_keep_pairs(rd_kafka_conf_t *conf, retryd_error *error);

/* Returns a copy of the user's properties, with those that role depends on. */
rd_kafka_conf_t *retryd_properties_for(const rd_kafka_conf_t *user, enum retryd_role role);

#endif
