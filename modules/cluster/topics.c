#include "cluster/topics.h"

#include <inttypes.h>

#include "base/log.h"
#include "io/loop.h"

enum {
    RECHECK_MS = 5000,
    RETRY_MS = 500,
    APPEAR_MS = 4000,
    APPEAR_POLL_MS = 50,
    REPLICATION_WANTED = 3,
    KAFKA_LOG_OVERHEAD = 12,
};

#define WRAPPER_ROOM_BYTES (64 * KIB)
#define OUTAGE_ALLOWANCE_MS (7 * DAY_MS)
#define PROGRESS_ALLOWANCE_MS (2 * DAY_MS)

enum topic_role { TOPIC_RETRY, TOPIC_DEAD_LETTERS, TOPIC_STATE, TOPIC_PROGRESS };

struct topic {
    struct topics *topics;
    const char *name;
    int replication;
    int64_t retention_ms;
    int64_t appear_by_ms; /* It has been created, and the brokers may not know of it until then. */
    bool is_asking, is_checked, has_warned, is_segment_refused;
};

struct topics {
    struct instance *instance;
    void (*on_checked)(void *instance);
    struct topic *all;
    size_t count, checked;
    int64_t asked_ms;
    bool is_away, told_no_describe, told_no_create;
    struct task retry;
};

static enum topic_role role_of(const struct config *config, const char *name)
{
    return g_str_equal(name, config->state_topic)         ? TOPIC_STATE
           : g_str_equal(name, config->progress_topic)    ? TOPIC_PROGRESS
           : g_str_equal(name, config->dead_letter_topic) ? TOPIC_DEAD_LETTERS
                                                          : TOPIC_RETRY;
}

static int64_t size_limit(const struct config *config, enum topic_role role)
{
    /* Kafka's default limit is 1 MiB plus its 12 bytes of overhead. An edit is stored as base64. */
    int64_t source = config->max_record_bytes + KAFKA_LOG_OVERHEAD;
    return role == TOPIC_PROGRESS       ? MIB
           : role == TOPIC_RETRY        ? source + WRAPPER_ROOM_BYTES
           : role == TOPIC_DEAD_LETTERS ? source + 2 * WRAPPER_ROOM_BYTES
                                        : 2 * (source + WRAPPER_ROOM_BYTES);
}

static void finish(struct topic *topic, const struct admin_answer *answer)
{
    struct topics *topics = topic->topics;
    topic->is_asking = false;
    topics->is_away = answer->result == ADMIN_FAILED;
    if (topic->is_checked)
        return;
    if (topics->is_away) {
        task_after(&topics->retry, RETRY_MS);
        return;
    }
    topic->is_checked = true;
    if (++topics->checked == topics->count)
        topics->on_checked(topics->instance);
}

static void create(struct topic *topic);
static admin_callback on_described;

static void on_created(void *context, const struct admin_answer *answer)
{
    struct topic *topic = context;
    struct topics *topics = topic->topics;

    if (answer->result == ADMIN_DENIED && !topic->is_segment_refused &&
        role_of(topics->instance->config, topic->name) == TOPIC_PROGRESS) {
        topic->is_segment_refused = true;
        create(topic);
        return;
    }

    /* A cluster's policy may insist on its default, which -1 asks for. */
    bool has_fewer = answer->result == ADMIN_FEW_BROKERS && topic->replication > 1;
    if (has_fewer || (answer->result == ADMIN_DENIED && topic->replication > 0)) {
        topic->replication = has_fewer ? topic->replication - 1 : -1;
        create(topic);
        return;
    }

    if (answer->result == ADMIN_DONE) {
        /* A consumer that joined before the brokers know of it would not get its partitions. */
        topic->appear_by_ms = clock_steady_ms() + APPEAR_MS;
        admin_describe(topics->instance->admin, topic->name, on_described, topic);
        return;
    }
    if (answer->result != ADMIN_FAILED && !topics->told_no_create) {
        topics->told_no_create = true;
        log_warn(
            "cannot create topics such as %s (%s); working with those that exist. Create them, "
            "or set [retry] create_topics = false",
            topic->name, answer->problem);
    }
    finish(topic, answer);
}

char **topics_settings(const struct config *config, const char *name)
{
    enum topic_role role = role_of(config, name);
    g_autofree char *size = g_strdup_printf("%" PRId64, size_limit(config, role));
    int64_t retry_ms = config->max_delay_ms + OUTAGE_ALLOWANCE_MS;
    g_autofree char *retention =
        g_strdup_printf("%" PRId64, role == TOPIC_RETRY      ? retry_ms
                                    : role == TOPIC_PROGRESS ? retry_ms + PROGRESS_ALLOWANCE_MS
                                                             : -1);
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    g_strv_builder_add_many(settings, "cleanup.policy",
                            role == TOPIC_STATE      ? "compact"
                            : role == TOPIC_PROGRESS ? "compact,delete"
                                                     : "delete",
                            "retention.ms", retention, "retention.bytes", "-1", "max.message.bytes",
                            size, "message.timestamp.type", "LogAppendTime", NULL);
    return g_strv_builder_end(settings);
}

int topics_partitions(const struct config *config, const char *name)
{
    return role_of(config, name) >= TOPIC_STATE ? 1 : (int)config->partitions;
}

static void create(struct topic *topic)
{
    const struct config *config = topic->topics->instance->config;
    g_auto(GStrv) wanted = topics_settings(config, topic->name);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)wanted);
    /* Compaction passes over the segment that is being written. */
    if (role_of(config, topic->name) == TOPIC_PROGRESS && !topic->is_segment_refused)
        g_strv_builder_add_many(builder, "segment.bytes", "16777216", NULL);
    if (topic->replication > 0)
        g_strv_builder_add_many(builder, "min.insync.replicas",
                                topic->replication == REPLICATION_WANTED ? "2" : "1", NULL);
    g_auto(GStrv) settings = g_strv_builder_end(builder);
    admin_create(topic->topics->instance->admin, topic->name,
                 topics_partitions(config, topic->name), topic->replication,
                 (const char **)settings, on_created, topic);
}

const char *topics_find_fault(const struct config *config, const char *name,
                              const struct admin_answer *found)
{
    enum topic_role role = role_of(config, name);
    if (role == TOPIC_PROGRESS)
        return found->is_compacted ? NULL : "needs cleanup.policy=compact,delete to stay small";
    if (role == TOPIC_STATE)
        return found->is_compacted ? NULL : "needs cleanup.policy=compact, or decisions expire";
    if (found->is_compacted)
        return "needs cleanup.policy=delete, or records with the same key are lost";
    if (found->retention_bytes >= 0)
        return "needs retention.bytes=-1, or a backlog can push records out";
    if (role == TOPIC_DEAD_LETTERS && found->retention_ms >= 0)
        return "needs retention.ms=-1, or unresolved dead letters expire";
    if (found->retention_ms >= 0 && found->retention_ms <= config->max_delay_ms)
        return "needs a retention.ms longer than [retry] max_delay, or waiting records expire";
    if (found->max_record_bytes < size_limit(config, role))
        return "has a max.message.bytes too small for wrappers of [retry] max_record_size";
    if (role == TOPIC_RETRY && !found->has_append_time)
        return "lacks message.timestamp.type=LogAppendTime, so delays go by producers' clocks";
    return NULL;
}

static void on_described(void *context, const struct admin_answer *answer)
{
    struct topic *topic = context;
    struct topics *topics = topic->topics;
    if (answer->result == ADMIN_DENIED && !topics->told_no_describe) {
        topics->told_no_describe = true;
        log_warn("cannot describe topics such as %s (%s); their settings go unchecked", topic->name,
                 answer->problem);
    }

    if (answer->result == ADMIN_DONE)
        topic->retention_ms = answer->retention_ms;

    bool is_new = clock_steady_ms() < topic->appear_by_ms;
    if (is_new && answer->result == ADMIN_NO_TOPIC) {
        topic->is_asking = false;
        task_after(&topics->retry, APPEAR_POLL_MS);
        return;
    }

    bool may_be_missing =
        answer->result == ADMIN_NO_TOPIC || (answer->result == ADMIN_DENIED && !topic->is_checked);
    if (may_be_missing && !is_new && topics->instance->config->create_topics) {
        topic->replication = REPLICATION_WANTED;
        create(topic);
        return;
    }

    const char *fault = answer->result == ADMIN_DONE
                            ? topics_find_fault(topics->instance->config, topic->name, answer)
                        : answer->result == ADMIN_NO_TOPIC ? "does not exist; create it, or set "
                                                             "[retry] create_topics = true"
                                                           : NULL;
    if (fault && !topic->has_warned) {
        topic->has_warned = true;
        log_warn("topic %s %s", topic->name, fault);
    }
    finish(topic, answer);
}

static void ask_all(void *context)
{
    struct topics *topics = context;
    topics->asked_ms = clock_steady_ms();
    for (struct topic *topic = topics->all; topic < topics->all + topics->count; topic++) {
        if (!topic->is_asking) {
            topic->is_asking = true;
            admin_describe(topics->instance->admin, topic->name, on_described, topic);
        }
    }
}

void topics_check(struct topics *topics)
{
    if (topics->asked_ms == 0 || clock_steady_ms() - topics->asked_ms >= RECHECK_MS)
        ask_all(topics);
}

struct topics *topics_new(struct instance *instance, void (*on_checked)(void *instance))
{
    const struct config *config = instance->config;
    struct topics *topics = g_new0(struct topics, 1);
    topics->instance = instance;
    topics->on_checked = on_checked;
    topics->count = g_strv_length((char **)config->own_topics);
    topics->all = g_new0(struct topic, topics->count);
    for (size_t i = 0; i < topics->count; i++)
        topics->all[i] = (struct topic){ topics, config->own_topics[i], .retention_ms = -1 };
    task_init(&topics->retry, ask_all, topics);
    return topics;
}

void topics_free(struct topics *topics)
{
    if (!topics)
        return;
    task_stop(&topics->retry);
    g_free(topics->all);
    g_free(topics);
}

bool topics_are_checked(const struct topics *topics)
{
    return topics->checked == topics->count;
}

int64_t topics_retention_ms(const struct topics *topics, const char *name)
{
    for (size_t i = 0; i < topics->count; i++) {
        if (g_str_equal(topics->all[i].name, name))
            return topics->all[i].retention_ms;
    }
    return -1;
}

bool topics_broker_is_away(const struct topics *topics)
{
    return topics->is_away;
}
