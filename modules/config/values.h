/* The configuration as values, which the table in options.c fills. */
#ifndef CONFIG_VALUES_H
#define CONFIG_VALUES_H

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
    char *topic_header, *partition_header, *offset_header, *group_header, *error_header;
    const char *named_headers[6]; /* Not a key: those of the above that are set, then NULL. */
};

/* [schema_registry]. A text that is not set is NULL. */
struct registry_config {
    char *url; /* Without a slash at its end. */
    char *username, *password, *token_file;
    char *ca_file, *certificate_file, *key_file;
    int64_t timeout_ms;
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
    bool is_offline;     /* Not a key. Its Kafka clients are only tried out, and get no brokers. */

    char *prefix;
    char **topics;
    char *dead_letter_topic;
    char *state_topic;
    char *progress_topic, *fleet_topic; /* Not keys: they are named after the state topic. */
    const char **own_topics;            /* Not a key: all of the above, then NULL. */
    const char **sources;               /* Not a key: `topics`, the adopted ones, then NULL. */
    int create_topics;
    int64_t partitions;
    struct delays delays;
    int64_t max_delay_ms;
    int64_t patience_ms;
    int64_t max_record_bytes;
    int64_t max_unpacked_bytes;
    int64_t sweep_interval_ms;
    char **allow_targets;
    char *request_id_header;
    int64_t missing_target_grace_ms;
    int64_t trim_after_ms;
    int64_t dead_letter_retention_ms; /* 0: for ever. */
    int64_t drain_timeout_ms;
    char *instance_name; /* NULL: its host's. */

    char *store_path;
    int64_t store_max_bytes;

    struct address listen;
    char *token_file;
    char **proxies;
    char *proxy_user_header, *proxy_groups_header;

    struct registry_config registry;

    int log_level;
    int log_format;

    GPtrArray *targets;   /* struct target_config */
    GPtrArray *adoptions; /* struct adopt_config */
};

#endif
