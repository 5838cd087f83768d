/* Tries out the [kafka] section: builds the clients that the service builds, without connecting. */
#ifndef SYS_TRIAL_H
#define SYS_TRIAL_H

#include "config/config.h"

MUST_CHECK int kafka_check_config(const struct config *config, struct error *err);

#endif
