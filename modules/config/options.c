#include "config/options.h"

#include <netdb.h>
#include <netinet/in.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/network.h"

enum { LIST_MAX = 1000 };

static int check_topic(const char *text, struct error *err)
{
    if (is_topic_name(slice_of(text)))
        return 0;
    return FAIL(err, "\"%.60s\" is not a topic name: use up to %d letters, digits, '.', '_' or '-'",
                text, TOPIC_NAME_MAX);
}

static int check_range(const struct option *option, const char *text, int64_t value,
                       char *(*format)(int64_t), struct error *err)
{
    if (value >= option->min && value <= option->max)
        return 0;
    g_autofree char *min = format(option->min);
    g_autofree char *max = format(option->max);
    return FAIL(err, "\"%s\" is not between %s and %s", text, min, max);
}

static int parse_text(const struct option *option, const char *text, void *field, struct error *err)
{
    if (!*text || !slice_is_text(slice_of(text)))
        return FAIL(err, "needs a value in UTF-8; remove the line to get the default");
    *(char **)field = g_strdup(text);
    return 0;
}

static int parse_topic(const struct option *option, const char *text, void *field,
                       struct error *err)
{
    return check_topic(text, err) != 0 ? -1 : parse_text(option, text, field, err);
}

static int parse_globs(const struct option *option, const char *text, void *field,
                       struct error *err)
{
    char **items = *(char ***)field = units_split_list(text);
    if (!items[0] || g_strv_length(items) > LIST_MAX)
        return FAIL(err, "give 1 to %d names, with commas between them", LIST_MAX);
    for (; *items; items++) {
        if (strpbrk(*items, " \t;"))
            return FAIL(err, "\"%.60s\" needs commas between the names", *items);
    }
    return 0;
}

static int parse_networks(const struct option *option, const char *text, void *field,
                          struct error *err)
{
    if (parse_globs(option, text, field, err) != 0)
        return -1;
    for (char **item = *(char ***)field; *item; item++) {
        if (!network_parse(*item, &(struct network){ 0 }))
            return FAIL(err, "\"%.60s\" is not an IP address, or a range such as 10.1.0.0/16",
                        *item);
    }
    return 0;
}

static int parse_topics(const struct option *option, const char *text, void *field,
                        struct error *err)
{
    if (parse_globs(option, text, field, err) != 0)
        return -1;
    for (char **topic = *(char ***)field; *topic; topic++) {
        if (check_topic(*topic, err) != 0)
            return -1;
    }
    return 0;
}

static int parse_choice(const struct option *option, const char *text, void *field,
                        struct error *err)
{
    for (int i = 0; option->choices[i]; i++) {
        if (g_ascii_strcasecmp(text, option->choices[i]) == 0) {
            *(int *)field = i;
            return 0;
        }
    }
    g_autofree char *choices = g_strjoinv(", ", (char **)option->choices);
    return FAIL(err, "\"%.40s\" is not one of %s", text, choices);
}

static int parse_switch(const struct option *option, const char *text, void *field,
                        struct error *err)
{
    static const char *const words[] = {
        "false", "true", "no", "yes", "off", "on", "0", "1", NULL
    };
    if (parse_choice(&(struct option){ .choices = words }, text, field, err) != 0)
        return FAIL(err, "\"%.40s\" is neither true nor false", text);
    *(int *)field %= 2;
    return 0;
}

static int parse_integer(const struct option *option, const char *text, void *field,
                         struct error *err)
{
    return units_parse_integer(text, option->min, option->max, field, err);
}

static int parse_duration(const struct option *option, const char *text, void *field,
                          struct error *err)
{
    if (units_parse_duration(text, field, err) != 0)
        return -1;
    return check_range(option, text, *(int64_t *)field, units_format_duration, err);
}

static int parse_size(const struct option *option, const char *text, void *field, struct error *err)
{
    if (units_parse_size(text, field, err) != 0)
        return -1;
    return check_range(option, text, *(int64_t *)field, units_format_size, err);
}

static int parse_delays(const struct option *option, const char *text, void *field,
                        struct error *err)
{
    return units_parse_delays(text, field, err);
}

static int parse_rate(const struct option *option, const char *text, void *field, struct error *err)
{
    return units_parse_rate(text, field, err);
}

static int parse_address(const struct option *option, const char *text, void *field,
                         struct error *err)
{
    struct address *address = field;
    g_autofree char *host = NULL;
    int port = -1;
    g_autofree char *uri = g_strconcat("http://", text, NULL);
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found = NULL;

    if (strpbrk(text, "/@?#") || !g_uri_split_network(uri, 0, NULL, &host, &port, NULL) ||
        port < 0 ||
        getaddrinfo(g_ascii_strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                    strrchr(text, ':') + 1, &hints, &found) != 0)
        return FAIL(err, "\"%.60s\" is not an IP address and a port, such as 127.0.0.1:8480", text);
    memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);

    const struct sockaddr_in *v4 = (struct sockaddr_in *)&address->socket;
    const struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)&address->socket;
    address->is_loopback = address->socket.ss_family == AF_INET
                               ? ntohl(v4->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                               : IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
    address->text = g_strdup(text);
    return 0;
}

/* The message leaves it out, as it may hold a password. */
static int parse_url(const struct option *option, const char *text, void *field, struct error *err)
{
    if (!g_regex_match_simple("^https?://[^/][!-~]*$", text, G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
        strpbrk(text, "@?#,") || !g_uri_is_valid(text, G_URI_FLAGS_NONE, NULL))
        return FAIL(err, "must be one address such as https://registry:8081; a login goes in "
                         "username and password");
    char *url = *(char **)field = g_strdup(text);
    for (size_t size = strlen(url); url[size - 1] == '/'; size--)
        url[size - 1] = '\0';
    return 0;
}

static void clear_text(void *field)
{
    g_free(*(char **)field);
}

static void clear_list(void *field)
{
    g_strfreev(*(char ***)field);
}

static void clear_address(void *field)
{
    g_free(((struct address *)field)->text);
}

static const struct option_type TEXT = { parse_text, clear_text };
static const struct option_type URL = { parse_url, clear_text };
static const struct option_type TOPIC = { parse_topic, clear_text };
static const struct option_type TOPICS = { parse_topics, clear_list };
static const struct option_type GLOBS = { parse_globs, clear_list };
static const struct option_type NETWORKS = { parse_networks, clear_list };
static const struct option_type ADDRESS = { parse_address, clear_address };
static const struct option_type CHOICE = { parse_choice, NULL };
static const struct option_type SWITCH = { parse_switch, NULL };
static const struct option_type INTEGER = { parse_integer, NULL };
static const struct option_type DURATION = { parse_duration, NULL };
static const struct option_type SIZE = { parse_size, NULL };
static const struct option_type DELAYS = { parse_delays, NULL };
static const struct option_type RATE = { parse_rate, NULL };

#define IN_CONFIG(field) .offset = offsetof(struct config, field)
#define IN_TARGET(field) .offset = offsetof(struct target_config, field)
#define IN_ADOPT(field) .offset = offsetof(struct adopt_config, field)

/* conf/retryd.ini explains these; a test holds it to this table. */
const struct option options[] = {
    { "retry", "prefix", &TOPIC, IN_CONFIG(prefix), "retry" },
    { "retry", "topics", &TOPICS, IN_CONFIG(topics),
      "PREFIX-act-00h01m, PREFIX-act-00h05m, PREFIX-act-00h30m, PREFIX-act-01h00m" },
    { "retry", "dead_letter_topic", &TOPIC, IN_CONFIG(dead_letter_topic), "PREFIX-dlq" },
    { "retry", "state_topic", &TOPIC, IN_CONFIG(state_topic), "PREFIX-state" },
    { "retry", "create_topics", &SWITCH, IN_CONFIG(create_topics), "true" },
    { "retry", "partitions", &INTEGER, IN_CONFIG(partitions), "6", 1, 1000 },
    { "retry", "delays", &DELAYS, IN_CONFIG(delays), "1m, 5m, 30m, 60m" },
    { "retry", "max_delay", &DURATION, IN_CONFIG(max_delay_ms), "7d", 1, 365 * DAY_MS },
    { "retry", "patience", &DURATION, IN_CONFIG(patience_ms), "24h", 0, 365 * DAY_MS },
    { "retry", "max_record_size", &SIZE, IN_CONFIG(max_record_bytes), "1MiB", KIB, 64 * MIB },
    { "retry", "max_unpacked_size", &SIZE, IN_CONFIG(max_unpacked_bytes), "32MiB", MIB, 512 * MIB },
    { "retry", "sweep_interval", &DURATION, IN_CONFIG(sweep_interval_ms), "10s", 100, HOUR_MS },
    { "retry", "allow_targets", &GLOBS, IN_CONFIG(allow_targets), "*" },
    { "retry", "request_id_header", &TEXT, IN_CONFIG(request_id_header), "x-request-id" },
    { "retry", "missing_target_grace", &DURATION, IN_CONFIG(missing_target_grace_ms), "5s", 0,
      DAY_MS },
    { "retry", "trim_after", &DURATION, IN_CONFIG(trim_after_ms), "1h", 0, 365 * DAY_MS },
    { "retry", "dead_letter_retention", &DURATION, IN_CONFIG(dead_letter_retention_ms), NULL,
      DAY_MS, 3650 * DAY_MS },
    { "retry", "drain_timeout", &DURATION, IN_CONFIG(drain_timeout_ms), "10s", SECOND_MS,
      2 * MINUTE_MS },
    { "retry", "instance_name", &TEXT, IN_CONFIG(instance_name) },

    { "store", "path", &TEXT, IN_CONFIG(store_path), "retryd.db" },
    { "store", "max_size", &SIZE, IN_CONFIG(store_max_bytes), "10GiB", 4 * MIB, 8192 * GIB },

    { "http", "listen", &ADDRESS, IN_CONFIG(listen), "127.0.0.1:8480" },
    { "http", "token_file", &TEXT, IN_CONFIG(token_file) },
    { "http", "proxy", &NETWORKS, IN_CONFIG(proxies) },
    { "http", "proxy_user_header", &TEXT, IN_CONFIG(proxy_user_header), "X-Forwarded-User" },
    { "http", "proxy_groups_header", &TEXT, IN_CONFIG(proxy_groups_header), "X-Forwarded-Groups" },

    { "schema_registry", "url", &URL, IN_CONFIG(registry.url) },
    { "schema_registry", "username", &TEXT, IN_CONFIG(registry.username) },
    { "schema_registry", "password", &TEXT, IN_CONFIG(registry.password) },
    { "schema_registry", "token_file", &TEXT, IN_CONFIG(registry.token_file) },
    { "schema_registry", "ca_file", &TEXT, IN_CONFIG(registry.ca_file) },
    { "schema_registry", "certificate_file", &TEXT, IN_CONFIG(registry.certificate_file) },
    { "schema_registry", "key_file", &TEXT, IN_CONFIG(registry.key_file) },
    { "schema_registry", "timeout", &DURATION, IN_CONFIG(registry.timeout_ms), "3s", 100,
      MINUTE_MS },

    { "log", "level", &CHOICE, IN_CONFIG(log_level), "info", .choices = log_level_names },
    { "log", "format", &CHOICE, IN_CONFIG(log_format), "auto", .choices = log_format_names },

    { "target", "rate", &RATE, IN_TARGET(rate_per_s) },
    { "target", "allow_compacted", &SWITCH, IN_TARGET(allow_compacted) },

    { "adopt", "topics", &TOPICS, IN_ADOPT(topics) },
    { "adopt", "group", &TEXT, IN_ADOPT(group) },
    { "adopt", "delays", &DELAYS, IN_ADOPT(delays) },
    { "adopt", "topic_header", &TEXT, IN_ADOPT(topic_header) },
    { "adopt", "partition_header", &TEXT, IN_ADOPT(partition_header) },
    { "adopt", "offset_header", &TEXT, IN_ADOPT(offset_header) },
    { "adopt", "group_header", &TEXT, IN_ADOPT(group_header) },
    { "adopt", "error_header", &TEXT, IN_ADOPT(error_header) },
    { 0 },
};
