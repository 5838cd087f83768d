/* Turns the [kafka] section into librdkafka handles, and explains what is wrong with it. */
#ifndef SYS_PROPERTIES_H
#define SYS_PROPERTIES_H

#include "config/config.h"

/* What the configuration asks for that this librdkafka cannot do, or NULL. */
const char *kafka_shortfall(const struct config *config);

/* Whether the mechanism is AWS_MSK_IAM. */
bool kafka_uses_iam(const struct config *config);

/* With that mechanism, the cluster's region for the caller to free. Otherwise NULL. */
char *kafka_msk_region(const struct config *config);

const char *kafka_version(void);

/* As client_open takes `defaults` and `overrides`. Returns NULL with err set. */
struct rd_kafka_s *properties_make_handle(bool is_consumer, const struct config *config,
                                          const char *const *defaults, const char *const *overrides,
                                          struct error *err);

#endif
