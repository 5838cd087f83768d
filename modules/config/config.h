/* The configuration in effect. options.c has the table that defines every key. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include <stdio.h>
#include <sys/socket.h>

#include "base/slice.h"
#include "base/units.h"
#include "config/settings.h"

/* A [target:NAME] section. A key that it does not set is zero, or -1 for a switch. */
struct target_config {
    char *name; /* A topic or a glob. */
    double rate_per_s;
    int allow_compacted;
};

struct adopt_config {
    char *name;
    char **topics;
    char *group;
    struct delays delays;
};

struct address {
    char *text;
    struct sockaddr_storage socket;
    bool is_loopback;
};

struct config {
    GPtrArray *settings; /* Every key's text, defaults included. [kafka] is read from here. */
    const char *group_id;
    int admin_broker_id; /* Not a key. The demo's broker names no controller; 0 for any other. */

    char *prefix;
    char **topics;
    char *dead_letter_topic;
    char *state_topic;
    char *progress_topic;    /* Not a key: it is named after the state topic. */
    const char **own_topics; /* Not a key: all of the above, then NULL. */
    int create_topics;
    int64_t partitions;
    struct delays delays;
    int64_t max_delay_ms;
    int64_t max_record_bytes;
    int64_t sweep_interval_ms;
    char **allow_targets;
    char *request_id_header;
    int64_t missing_target_grace_ms;
    int64_t trim_after_ms;
    int64_t drain_timeout_ms;

    char *store_path;
    int64_t store_max_bytes;

    struct address listen;
    char *token_file;

    int log_level;
    int log_format;

    GPtrArray *targets;   /* struct target_config */
    GPtrArray *adoptions; /* struct adopt_config */
};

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

/* Returns 0 if records may be delivered to this topic, or else says why not. */
MUST_CHECK int config_check_target(const struct config *config, struct slice topic,
                                   struct error *err);

#endif
