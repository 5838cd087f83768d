#include "config.h"

#include "properties.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define TOPIC_RULE "1 to 249 letters, digits, '.', '_' or '-'"

static const struct {
    const char *name;
    int64_t delays_ms[8];
    size_t count;
    bool chooses_own_topic;
} named_policies[] = {
    { "tiered", { 60000, 300000, 1800000, 3600000 }, 4, false },
    { "exponential", { 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000 }, 8, true },
};

static const struct {
    uint64_t delay_ms;
    const char *suffix;
} default_tiers[] = {
    { 60000, "-act-00h01m" },
    { 300000, "-act-00h05m" },
    { 1800000, "-act-00h30m" },
    { 3600000, "-act-01h00m" },
};

static bool is_sound(const retryd_config *config)
{
    return config && config->mistake.text[0] == '\0';
}

static bool is_topic_name(const char *topic)
{
    size_t size =
        strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return size > 0 && size <= RETRYD_TOPIC_MAX && topic[size] == '\0' && strcmp(topic, ".") != 0 &&
           strcmp(topic, "..") != 0;
}

int retryd_check_topic_name(const char *topic, retryd_error *error)
{
    if (topic && is_topic_name(topic))
        return 0;
    return retryd_error_set(error, "\"%.300s\" is not a topic name: Kafka takes " TOPIC_RULE,
                            topic ? topic : "");
}

static void set_topic(retryd_config *config, char *out, const char *start, const char *suffix)
{
    char topic[2 * RETRYD_TOPIC_MAX];
    snprintf(topic, sizeof topic, "%s%s", start ? start : "", suffix);
    if (is_sound(config) && retryd_check_topic_name(topic, &config->mistake) == 0)
        memcpy(out, topic, strlen(topic) + 1);
}

static void set_text(retryd_config *config, const char *what, char *out, size_t max_size,
                     const char *text)
{
    struct retryd_bytes bytes = retryd_bytes_of(text);
    if (bytes.size == 0 || bytes.size > max_size || !retryd_text_is_utf8(bytes))
        retryd_error_set(&config->mistake, "%s must be 1 to %zu bytes of UTF-8", what, max_size);
    else
        retryd_text_clean(bytes, out, max_size);
}

static bool accept_delay(retryd_config *config, int64_t delay_ms)
{
    if (delay_ms < 0)
        retryd_error_set(&config->mistake, "a delay cannot be negative: %" PRId64 " ms", delay_ms);
    return delay_ms >= 0;
}

static bool accept_delay_count(retryd_config *config, size_t count)
{
    if (count > RETRYD_DELAYS_MAX)
        retryd_error_set(&config->mistake, "a policy has at most %d delays, not %zu",
                         RETRYD_DELAYS_MAX, count);
    return count <= RETRYD_DELAYS_MAX;
}

retryd_config *retryd_config_new(const char *group)
{
    retryd_config *config = calloc(1, sizeof *config);
    if (!config)
        return NULL;
    config->kafka = retryd_properties_new();
    set_text(config, "the group", config->group, RETRYD_NAME_MAX, group);
    retryd_config_set_policy(config, "tiered");
    retryd_config_set_patience(config, INT64_C(24) * 3600 * 1000);
    retryd_config_set_prefix(config, "retry");
    retryd_config_set_request_id_header(config, "x-request-id");
    return config;
}

void retryd_config_free(retryd_config *config)
{
    if (config)
        rd_kafka_conf_destroy(config->kafka);
    free(config);
}

void retryd_config_set_kafka(retryd_config *config, const char *name, const char *value)
{
    if (is_sound(config))
        retryd_properties_set(config->kafka, name, value, &config->mistake);
}

void retryd_config_set_policy(retryd_config *config, const char *name)
{
    if (!is_sound(config))
        return;
    for (size_t i = 0; name && i < COUNT(named_policies); i++) {
        if (strcmp(name, named_policies[i].name) == 0) {
            retryd_config_set_delays(config, named_policies[i].delays_ms, named_policies[i].count);
            if (named_policies[i].chooses_own_topic)
                retryd_config_set_destination(config, RETRYD_OWN_TOPIC);
            return;
        }
    }
    retryd_error_set(&config->mistake, "no policy is named \"%.64s\": use tiered or exponential",
                     name ? name : "");
}

void retryd_config_set_delays(retryd_config *config, const int64_t *delays_ms, size_t count)
{
    if (!is_sound(config) || !accept_delay_count(config, count))
        return;
    if (count > 0 && !delays_ms) {
        retryd_error_set(&config->mistake, "the list of delays is NULL");
        return;
    }
    for (size_t i = 0; i < count && accept_delay(config, delays_ms[i]); i++)
        config->policy.delays_ms[i] = (uint64_t)delays_ms[i];
    config->policy.count = count;
}

void retryd_config_set_backoff(retryd_config *config, int64_t initial_ms, double factor,
                               int64_t cap_ms, size_t count)
{
    if (!is_sound(config) || !accept_delay_count(config, count) ||
        !accept_delay(config, initial_ms) || !accept_delay(config, cap_ms))
        return;
    if (!isfinite(factor) || factor < 1) {
        retryd_error_set(&config->mistake, "a backoff's factor must be finite and at least 1");
        return;
    }
    double cap = (double)cap_ms;
    double delay = (double)initial_ms;
    for (size_t i = 0; i < count; i++) {
        /* delay is at most 2^63, which an unsigned integer holds. */
        uint64_t whole_ms = (uint64_t)delay;
        config->policy.delays_ms[i] = whole_ms < (uint64_t)cap_ms ? whole_ms : (uint64_t)cap_ms;
        delay = delay * factor < cap ? delay * factor : cap;
    }
    config->policy.count = count;
}

void retryd_config_set_destination(retryd_config *config, retryd_destination destination)
{
    if (!is_sound(config))
        return;
    config->policy.destination = destination;
    config->policy.is_destination_chosen = true;
    if (destination != RETRYD_ORIGINAL_TOPIC && destination != RETRYD_OWN_TOPIC)
        retryd_error_set(&config->mistake, "%d is not a destination", (int)destination);
}

void retryd_config_never_retry(retryd_config *config, const char *type)
{
    if (!is_sound(config))
        return;
    if (config->never_type_count == RETRYD_NEVER_TYPES_MAX)
        retryd_error_set(&config->mistake, "at most %d error types can be marked never to retry",
                         RETRYD_NEVER_TYPES_MAX);
    else
        set_text(config, "an error type", config->never_types[config->never_type_count++],
                 RETRYD_TYPE_MAX, type);
}

void retryd_config_set_patience(retryd_config *config, int64_t patience_ms)
{
    if (!is_sound(config))
        return;
    if (patience_ms < 0)
        retryd_error_set(&config->mistake, "patience cannot be negative: %" PRId64 " ms",
                         patience_ms);
    config->patience_ms = (uint64_t)patience_ms;
}

void retryd_config_set_ordered(retryd_config *config, bool ordered)
{
    if (config)
        config->is_ordered = ordered;
}

void retryd_config_set_on_dead(retryd_config *config, retryd_on_dead on_dead)
{
    if (!is_sound(config))
        return;
    if (on_dead != RETRYD_BLOCK && on_dead != RETRYD_SKIP)
        retryd_error_set(&config->mistake, "on_dead must be RETRYD_BLOCK or RETRYD_SKIP");
    config->on_dead = on_dead;
}

void retryd_config_set_prefix(retryd_config *config, const char *prefix)
{
    if (!is_sound(config) || retryd_check_topic_name(prefix, &config->mistake) != 0)
        return;
    if (!config->has_explicit_dead_letter_topic)
        set_topic(config, config->dead_letter_topic, prefix, "-dlq");
    if (config->has_explicit_tiers)
        return;
    config->tier_count = COUNT(default_tiers);
    for (size_t i = 0; i < COUNT(default_tiers); i++) {
        config->tiers[i].delay_ms = default_tiers[i].delay_ms;
        set_topic(config, config->tiers[i].topic, prefix, default_tiers[i].suffix);
    }
}

void retryd_config_add_tier(retryd_config *config, int64_t delay_ms, const char *topic)
{
    if (!is_sound(config) || !accept_delay(config, delay_ms))
        return;
    if (!config->has_explicit_tiers)
        config->tier_count = 0;
    config->has_explicit_tiers = true;
    if (config->tier_count == RETRYD_TIERS_MAX) {
        retryd_error_set(&config->mistake, "there can be at most %d tiers", RETRYD_TIERS_MAX);
        return;
    }
    for (size_t i = 0; i < config->tier_count; i++) {
        if (config->tiers[i].delay_ms == (uint64_t)delay_ms) {
            retryd_error_set(&config->mistake, "two tiers have the delay %" PRId64 " ms", delay_ms);
            return;
        }
    }
    struct retryd_tier *tier = &config->tiers[config->tier_count++];
    tier->delay_ms = (uint64_t)delay_ms;
    set_topic(config, tier->topic, topic, "");
}

void retryd_config_set_dead_letter_topic(retryd_config *config, const char *topic)
{
    if (!is_sound(config))
        return;
    config->has_explicit_dead_letter_topic = true;
    set_topic(config, config->dead_letter_topic, topic, "");
}

void retryd_config_set_request_id_header(retryd_config *config, const char *name)
{
    if (is_sound(config))
        set_text(config, "the request-id header's name", config->request_id_header, RETRYD_NAME_MAX,
                 name);
}

void retryd_config_set_flags(retryd_config *config, unsigned flags)
{
    if (!is_sound(config))
        return;
    if (flags & ~(unsigned)(RETRYD_READ_OWN_TOPIC | RETRYD_SKIP_TOPIC_CHECKS))
        retryd_error_set(&config->mistake, "this libretryd does not know the flags %#x", flags);
    config->flags = flags;
}

void retryd_config_on_metrics(retryd_config *config, retryd_metrics_hook *hook, void *opaque)
{
    if (config) {
        config->metrics = hook;
        config->metrics_opaque = opaque;
    }
}

void retryd_config_on_log(retryd_config *config, retryd_log_hook *hook, void *opaque)
{
    if (config) {
        config->log = hook;
        config->log_opaque = opaque;
    }
}

void retryd_config_on_trace(retryd_config *config, retryd_trace_hook *hook, void *opaque)
{
    if (config) {
        config->trace = hook;
        config->trace_opaque = opaque;
    }
}

int retryd_config_check(const retryd_config *config, retryd_error *error)
{
    if (is_sound(config))
        return 0;
    retryd_error_set(error, "%s", config ? config->mistake.text : "the config is NULL");
    return -1;
}

retryd_config *retryd_config_copy(const retryd_config *config, retryd_error *error)
{
    if (retryd_config_check(config, error) != 0)
        return NULL;
    retryd_config *copy = malloc(sizeof *copy);
    if (!copy) {
        retryd_error_set(error, "out of memory");
        return NULL;
    }
    *copy = *config;
    copy->kafka = rd_kafka_conf_dup(config->kafka);
    return copy;
}

retryd_destination retryd_config_destination(const retryd_config *config, bool reads_own_topic)
{
    if (config->policy.is_destination_chosen)
        return config->policy.destination;
    return reads_own_topic ? RETRYD_OWN_TOPIC : RETRYD_ORIGINAL_TOPIC;
}

const char *retryd_config_tier(const retryd_config *config, uint64_t delay_ms)
{
    const struct retryd_tier *shortest = &config->tiers[0];
    const struct retryd_tier *best = NULL;
    for (size_t i = 0; i < config->tier_count; i++) {
        const struct retryd_tier *tier = &config->tiers[i];
        if (tier->delay_ms < shortest->delay_ms)
            shortest = tier;
        if (tier->delay_ms <= delay_ms && (!best || tier->delay_ms > best->delay_ms))
            best = tier;
    }
    return (best ? best : shortest)->topic;
}

int retryd_config_own_topic(const retryd_config *config, const char *topic,
                            char own[RETRYD_TOPIC_MAX + 1], retryd_error *error)
{
    char suffix[RETRYD_NAME_MAX + sizeof "..retry"];
    size_t suffix_size = (size_t)snprintf(suffix, sizeof suffix, ".%s.retry", config->group);
    size_t size = strlen(topic);
    bool is_own = size > suffix_size && strcmp(topic + size - suffix_size, suffix) == 0;

    char name[RETRYD_TOPIC_MAX + sizeof suffix];
    snprintf(name, sizeof name, "%s%s", topic, is_own ? "" : suffix);
    if (!is_topic_name(name))
        return retryd_error_set(
            error, "the group's own topic cannot be named \"%.400s\": Kafka takes " TOPIC_RULE,
            name);
    memcpy(own, name, strlen(name) + 1);
    return 0;
}

void retryd_log(const retryd_config *config, int level, const char *format, ...)
{
    char raw[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    /* Ids come from records, so they must not be able to start a line of their own. */
    char line[sizeof raw];
    retryd_text_clean(retryd_bytes_of(raw), line, sizeof line - 1);
    for (char *at = line; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    }
    if (config->log)
        config->log(level, line, config->log_opaque);
    else
        fprintf(stderr, "retryd: %s\n", line);
}

void retryd_count(const retryd_config *config, retryd_event event, const char *topic,
                  const char *id, const char *reason)
{
    if (config->metrics)
        config->metrics(event, topic, id, reason, config->metrics_opaque);
}
