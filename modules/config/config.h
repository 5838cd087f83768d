/* The configuration in effect. options.c has the table that defines every key. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include <stdio.h>

#include "config/values.h"

/* Reads the file (unless path is NULL), then the RETRYD_* variables of `environment`.
 * Returns a configuration for the caller to free, or NULL with err set. */
struct config *config_load(const char *path, char **environment, struct error *err);

/* The same from settings that are already read. Takes them over, also on failure. */
struct config *config_from_settings(GPtrArray *settings, struct error *err);

void config_free(struct config *config);

/* Writes the settings in effect as an ini file, with secrets masked. */
void config_print(const struct config *config, FILE *out);

/* What the [target:NAME] sections say of a topic. For each key the section with exactly this name
 * wins, then the first matching glob. */
struct target_config config_target(const struct config *config, const char *topic);

/* The section that adopts a topic, or NULL. */
const struct adopt_config *config_adoption(const struct config *config, const char *topic);

/* Whether retryd reads this topic as its consumer group: a retry topic or an adopted one. */
bool config_is_source(const struct config *config, const char *topic);

/* Returns 0 if this can be a topic of the applications, or else says why not. */
MUST_CHECK int config_check_name(const struct config *config, struct slice topic,
                                 struct error *err);

/* Returns 0 if records may be delivered to this topic, or else says why not. */
MUST_CHECK int config_check_target(const struct config *config, struct slice topic,
                                   struct error *err);

#endif
