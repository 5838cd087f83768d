#include "cluster/topic_settings.h"

#include <inttypes.h>

#include "base/clock.h"

enum { KAFKA_LOG_OVERHEAD = 12 };

#define WRAPPER_ROOM_BYTES (64 * KIB)

/* How long past max_delay a record stays in Kafka, in case retryd is away when it falls due. */
#define OUTAGE_ALLOWANCE_MS (7 * DAY_MS)
#define OUTAGE_ALLOWANCE_MIN_MS DAY_MS

/* An entry must outlast the records that it speaks of. */
#define PROGRESS_ALLOWANCE_MS (2 * DAY_MS)

/* What instances say to one another matters for seconds, and can hold a payload. */
#define FLEET_RETENTION_MS (10 * MINUTE_MS)

/* No cluster's cap on a retention is looked for beyond this. */
#define RETENTION_CAP_MAX_MS (3650 * DAY_MS)

enum role { ROLE_RETRY, ROLE_DEAD_LETTERS, ROLE_STATE, ROLE_PROGRESS, ROLE_FLEET };

struct needs {
    enum role role;
    int partitions;
    const char *cleanup;
    int64_t retention_ms, record_bytes;
    int64_t spare_bytes; /* The part of record_bytes that it can do without. */
};

static struct needs needs_of(const struct config *config, const char *name)
{
    /* Kafka's default limit is 1 MiB plus its 12 bytes of overhead. An edit is stored as base64. */
    int64_t wrapper_bytes = config->max_record_bytes + KAFKA_LOG_OVERHEAD + WRAPPER_ROOM_BYTES;
    int64_t retry_ms = config->max_delay_ms + OUTAGE_ALLOWANCE_MS;
    int partitions = (int)config->partitions;
    if (g_str_equal(name, config->state_topic))
        return (
            struct needs){ ROLE_STATE,        1,
                           "compact",         -1,
                           2 * wrapper_bytes, MAX(wrapper_bytes / 2 - 2 * WRAPPER_ROOM_BYTES, 0) };
    if (g_str_equal(name, config->progress_topic))
        return (struct needs){ ROLE_PROGRESS, 1, "compact,delete", retry_ms + PROGRESS_ALLOWANCE_MS,
                               MIB };
    if (g_str_equal(name, config->fleet_topic))
        return (struct needs){ ROLE_FLEET, 1, "delete", FLEET_RETENTION_MS, MIB };
    if (g_str_equal(name, config->dead_letter_topic))
        return (struct needs){ ROLE_DEAD_LETTERS, partitions, "delete",
                               config->dead_letter_retention_ms > 0
                                   ? config->dead_letter_retention_ms
                                   : -1,
                               wrapper_bytes + WRAPPER_ROOM_BYTES };
    return (struct needs){ ROLE_RETRY, partitions, "delete", retry_ms, wrapper_bytes };
}

int topic_partitions(const struct config *config, const char *name)
{
    return needs_of(config, name).partitions;
}

static char *wanted_value(const struct needs *needs, enum topic_setting setting)
{
    if (setting == TOPIC_CLEANUP || setting == TOPIC_TIME_TYPE)
        return g_strdup(setting == TOPIC_CLEANUP ? needs->cleanup : "LogAppendTime");
    return g_strdup_printf("%" PRId64, setting == TOPIC_RETENTION_MS   ? needs->retention_ms
                                       : setting == TOPIC_RECORD_BYTES ? needs->record_bytes
                                                                       : -1);
}

char **topic_settings(const struct config *config, const char *name)
{
    struct needs needs = needs_of(config, name);
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    for (enum topic_setting setting = 0; setting < TOPIC_SETTING_COUNT; setting++) {
        g_autofree char *value = wanted_value(&needs, setting);
        g_strv_builder_add_many(settings, topic_setting_name(setting), value, NULL);
    }
    /* Compaction passes over the segment that is being written. */
    if (needs.role == ROLE_PROGRESS)
        g_strv_builder_add_many(settings, "segment.bytes", "16777216", NULL);
    /* So does retention, while it has a recent record. */
    if (needs.role == ROLE_FLEET)
        g_strv_builder_add_many(settings, "segment.ms", "600000", NULL);
    return g_strv_builder_end(settings);
}

/* One call of topic_find_faults. */
struct review {
    const struct config *config;
    const struct admin_answer *found;
    struct needs needs;
    struct topic_faults faults;
};

static void add(struct review *review, enum topic_setting setting, enum harm harm, const char *why)
{
    if (review->found->unreported & 1U << setting)
        return;
    struct topic_fault *fault = &review->faults.all[review->faults.count++];
    *fault = (struct topic_fault){ setting, .harm = harm, .why = why };
    g_autofree char *value = wanted_value(&review->needs, setting);
    g_strlcpy(fault->value, value, sizeof fault->value);
    fault->is_chosen = setting == TOPIC_TIME_TYPE && review->needs.role == ROLE_RETRY &&
                       review->found->is_time_type_chosen;
}

static void review_retention(struct review *review)
{
    const struct admin_answer *found = review->found;
    enum role role = review->needs.role;
    int64_t kept_ms = found->retention_ms, wanted_ms = review->needs.retention_ms;
    if (found->retention_bytes >= 0)
        add(review, TOPIC_RETENTION_BYTES, role == ROLE_PROGRESS ? HARM_SLIGHT : HARM_LOSS,
            "needs retention.bytes=-1, or new records push old ones out");
    if (kept_ms < 0 || (wanted_ms >= 0 && kept_ms >= wanted_ms))
        return;

    if (role == ROLE_DEAD_LETTERS)
        add(review, TOPIC_RETENTION_MS, HARM_EXPIRY,
            wanted_ms < 0 ? "needs retention.ms=-1, or unresolved dead letters expire"
                          : "needs a retention.ms of [retry] dead_letter_retention or more");
    else if (role == ROLE_STATE)
        add(review, TOPIC_RETENTION_MS, HARM_EXPIRY, "needs retention.ms=-1, or decisions expire");
    else if (role == ROLE_PROGRESS)
        add(review, TOPIC_RETENTION_MS, HARM_SLIGHT,
            "needs a retention.ms longer than the retry topics', or a takeover repeats records");
    else if (kept_ms < review->config->max_delay_ms + OUTAGE_ALLOWANCE_MIN_MS)
        add(review, TOPIC_RETENTION_MS, HARM_LOSS,
            "needs a retention.ms longer than [retry] max_delay by a day or more, or waiting "
            "records expire");
    else
        add(review, TOPIC_RETENTION_MS, HARM_SLIGHT,
            "outlasts [retry] max_delay by less than a week, which limits how long retryd may be "
            "away");
}

static void review_cleanup(struct review *review)
{
    const struct admin_answer *found = review->found;
    enum role role = review->needs.role;
    if (role == ROLE_RETRY || role == ROLE_DEAD_LETTERS) {
        /* In this order, since the retention comes into force with the policy. */
        review_retention(review);
        if (found->is_compacted)
            add(review, TOPIC_CLEANUP, HARM_LOSS,
                "needs cleanup.policy=delete, or records with the same key are lost");
        return;
    }

    if (role == ROLE_STATE && (found->is_deleting || !found->is_compacted))
        add(review, TOPIC_CLEANUP, found->is_compacted ? HARM_NONE : HARM_SLIGHT,
            "needs cleanup.policy=compact, to keep the last of each decision and no more");
    if (role == ROLE_PROGRESS && !found->is_compacted)
        add(review, TOPIC_CLEANUP, HARM_SLIGHT,
            "needs cleanup.policy=compact,delete to stay small");
    if (found->is_deleting)
        review_retention(review);
}

struct topic_faults topic_find_faults(const struct config *config, const char *name,
                                      const struct admin_answer *found)
{
    struct review review = { config, found, needs_of(config, name) };
    enum role role = review.needs.role;
    if (role != ROLE_FLEET)
        review_cleanup(&review);
    int64_t lacking_bytes = review.needs.record_bytes - found->max_record_bytes;
    if (lacking_bytes > 0)
        add(&review, TOPIC_RECORD_BYTES,
            lacking_bytes <= review.needs.spare_bytes ? HARM_NONE
            : role >= ROLE_PROGRESS                   ? HARM_SLIGHT
                                                      : HARM_STALL,
            "has a max.message.bytes too small for records of [retry] max_record_size");
    if (!found->has_append_time)
        add(&review, TOPIC_TIME_TYPE,
            role == ROLE_RETRY || role == ROLE_STATE ? HARM_SLIGHT : HARM_NONE,
            "lacks message.timestamp.type=LogAppendTime, so times go by its writers' clocks");
    return review.faults;
}

int64_t topic_limit(const struct admin_answer *found, enum topic_setting setting)
{
    return setting == TOPIC_RETENTION_MS   ? found->retention_ms
           : setting == TOPIC_RECORD_BYTES ? found->max_record_bytes
                                           : -1;
}

int64_t topic_compromise(const struct admin_answer *found, enum topic_setting setting,
                         int64_t refused)
{
    int64_t limit = topic_limit(found, setting);
    int64_t unit = setting == TOPIC_RETENTION_MS ? DAY_MS : MIB;
    int64_t low = limit / unit, high = (MIN(refused, RETENTION_CAP_MAX_MS) + unit - 1) / unit;
    return limit >= 0 && high - low > 1 ? (low + high) / 2 * unit : 0;
}

enum harm topic_worst_harm(const struct topic_faults *faults)
{
    enum harm worst = HARM_NONE;
    for (size_t i = 0; i < faults->count; i++)
        worst = MAX(worst, faults->all[i].harm);
    return worst;
}

char *topic_explain_faults(const char *name, const struct topic_faults *faults)
{
    GString *text = g_string_new(name);
    for (size_t i = 0; i < faults->count; i++) {
        if (faults->all[i].harm > HARM_NONE)
            g_string_append_printf(text, "%s %s", text->len > strlen(name) ? "; and" : "",
                                   faults->all[i].why);
    }
    return g_string_free(text, FALSE);
}

char *topic_explain_unreported(const char *name, const struct admin_answer *found)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (enum topic_setting setting = 0; setting < TOPIC_SETTING_COUNT; setting++) {
        if (found->unreported & 1U << setting)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   topic_setting_name(setting));
    }
    return names->len == 0 ? NULL
                           : g_strdup_printf("the broker does not report %s for %s, so retryd "
                                             "cannot tell whether that topic keeps its records",
                                             names->str, name);
}

static GString *start_command(const struct config *config, const char *tool)
{
    const struct setting *servers =
        settings_find(config->settings, "kafka", NULL, "bootstrap.servers");
    const struct setting *protocol =
        settings_find(config->settings, "kafka", NULL, "security.protocol");
    g_autofree char *quoted = g_shell_quote(servers->value);
    GString *command = g_string_new(tool);
    g_string_append_printf(command, " --bootstrap-server %s", quoted);
    if (protocol && g_ascii_strcasecmp(protocol->value, "plaintext") != 0)
        g_string_append(command, " --command-config admin.properties");
    return command;
}

char *topic_mending_command(const struct config *config, const char *name,
                            const struct topic_faults *faults)
{
    GString *command = start_command(config, "kafka-configs.sh");
    g_string_append_printf(command, " --alter --topic %s --add-config '", name);
    for (size_t i = 0; i < faults->count; i++) {
        const struct topic_fault *fault = &faults->all[i];
        bool is_list = strchr(fault->value, ',');
        g_string_append_printf(command, "%s%s=%s%s%s", i > 0 ? "," : "",
                               topic_setting_name(fault->setting), is_list ? "[" : "", fault->value,
                               is_list ? "]" : "");
    }
    return g_string_free(g_string_append_c(command, '\''), FALSE);
}

char *topic_creation_command(const struct config *config, const char *name, int partitions,
                             const char *const *settings)
{
    GString *command = start_command(config, "kafka-topics.sh");
    g_string_append_printf(command, " --create --if-not-exists --topic %s --partitions %d", name,
                           partitions);
    for (; *settings; settings += 2)
        g_string_append_printf(command, " --config %s=%s", settings[0], settings[1]);
    return g_string_free(command, FALSE);
}
