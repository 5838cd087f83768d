/* Turns the [kafka] section into librdkafka handles, and explains what is wrong with it. */
#ifndef SYS_PROPERTIES_H
#define SYS_PROPERTIES_H

#include <librdkafka/rdkafka.h>

#include "sys/client.h"

/* As client_open takes `defaults` and `overrides`. Returns NULL with err set. */
rd_kafka_t *properties_make_handle(rd_kafka_type_t type, const struct config *config,
                                   const char *const *defaults, const char *const *overrides,
                                   struct error *err);

#endif
