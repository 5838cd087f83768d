/* The little that retryd does on librdkafka's threads. */
#ifndef SYS_INTERCEPTORS_H
#define SYS_INTERCEPTORS_H

#include <librdkafka/rdkafka.h>

#include "base/error.h"

/* rd_kafka_new, with the interceptors. Takes `conf` over, also on failure. */
rd_kafka_t *interceptors_new_handle(rd_kafka_type_t type, rd_kafka_conf_t *conf, struct error *err);

/* The same without them, for a handle that is only tried out. A failure then leaks nothing. */
rd_kafka_t *interceptors_new_bare_handle(rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                         struct error *err);

#endif
