#include "cluster/topics.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/topic_settings.h"
#include "io/loop.h"

enum {
    ROUND_MS = 4000,
    ROUND_TOPICS = 32, /* More than this take turns. */
    RETRY_MS = 500,
    APPEAR_MS = 4000,
    APPEAR_POLL_MS = 50,
    REFUSAL_LIFE_MS = 60000,
    REPLICATION_WANTED = 3,
    OVERDUE_MAX_DAYS = 3650,
};

#define ALL_SETTINGS ((1U << TOPIC_SETTING_COUNT) - 1)

/* How many of its settings a topic is created with. A cluster's policy may refuse any of them, and
 * those that it allows are then mended one by one. */
static const size_t creation_settings[] = { SIZE_MAX, TOPIC_SETTING_COUNT, 1, 0 };

struct topic {
    struct topics *topics;
    const char *name;
    struct task ask;
    bool is_busy, is_checked;
    int64_t retention_ms;
    int64_t appear_by_ms; /* The brokers may not know of its creation or change until then. */

    size_t creation; /* An index of creation_settings. */
    int replication;

    unsigned changing, refused; /* A bit for each enum topic_setting. */
    bool mends_singly, lacks_right;
    int64_t refused_ms;
    char *refusal;
    /* A limit that the cluster caps is raised as far as it goes. For each setting, the value that
     * was last asked for, and the lowest that was refused or 0. */
    int64_t asked[TOPIC_SETTING_COUNT], ceiling[TOPIC_SETTING_COUNT];

    char *complaint; /* The last that was logged. */
    bool is_unsafe;
};

struct topics {
    const struct config *config;
    struct admin *admin;
    void (*on_checked)(void *context, bool are_safe);
    void *context;
    struct topic *all;
    size_t count, checked, turn;
    bool is_away, told_no_describe, told_no_create, told_unreported;
    struct error hindrance;
    int64_t overdue_ms;
    struct task round;
};

static void finish(struct topic *topic, const struct admin_answer *answer)
{
    struct topics *topics = topic->topics;
    topic->is_busy = answer->result == ADMIN_FAILED;
    topics->is_away = topic->is_busy && !answer->is_brokers_word;
    if (topic->is_busy) {
        if (answer->is_brokers_word)
            error_format(&topics->hindrance, "the broker says of topic %s: %s", topic->name,
                         answer->problem);
        task_after(&topic->ask, RETRY_MS);
    } else if (!topic->is_checked) {
        topic->is_checked = true;
        if (++topics->checked == topics->count)
            topics->on_checked(topics->context, !topics_danger(topics));
    }
}

/* Logs what is wrong with a topic, unless that has not changed. Takes over the text, or NULL. */
static void complain(struct topic *topic, char *complaint, bool is_unsafe)
{
    if (complaint && g_strcmp0(complaint, topic->complaint) != 0)
        log_write(is_unsafe ? LOG_LEVEL_ERROR : LOG_LEVEL_WARN, NULL, "topic %s", complaint);
    g_free(topic->complaint);
    topic->complaint = complaint;
    topic->is_unsafe = is_unsafe;
}

static void await_change(struct topic *topic)
{
    topic->appear_by_ms = clock_steady_ms() + APPEAR_MS;
    task_soon(&topic->ask);
}

static void create(struct topic *topic);

static void on_created(void *context, const struct admin_answer *answer)
{
    struct topic *topic = context;
    struct topics *topics = topic->topics;
    bool is_policy = answer->result == ADMIN_DENIED && !answer->lacks_right;
    if (answer->result == ADMIN_DONE) {
        /* A consumer that joined before the brokers know of it would not get its partitions. */
        await_change(topic);
    } else if (answer->result == ADMIN_FEW_BROKERS && topic->replication > 1) {
        topic->replication--;
        create(topic);
    } else if (is_policy && topic->replication > 0) {
        /* A cluster's policy may insist on its default, which -1 asks for. */
        topic->replication = -1;
        create(topic);
    } else if (is_policy && ++topic->creation < G_N_ELEMENTS(creation_settings)) {
        topic->replication = REPLICATION_WANTED;
        create(topic);
    } else {
        if (answer->result != ADMIN_FAILED && !topics->told_no_create) {
            topics->told_no_create = true;
            log_warn("cannot create topics such as %s (%s); working with those that exist. "
                     "`retryd topics` prints what to create",
                     topic->name, answer->problem);
        }
        finish(topic, answer);
    }
}

static void create(struct topic *topic)
{
    const struct config *config = topic->topics->config;
    g_auto(GStrv) wanted = topic_settings(config, topic->name);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; wanted[i] && i / 2 < creation_settings[topic->creation]; i++)
        g_strv_builder_add(builder, wanted[i]);
    if (topic->replication > 0)
        g_strv_builder_add_many(builder, "min.insync.replicas",
                                topic->replication == REPLICATION_WANTED ? "2" : "1", NULL);
    g_auto(GStrv) settings = g_strv_builder_end(builder);
    admin_create(topic->topics->admin, topic->name, topic_partitions(config, topic->name),
                 topic->replication, (const char **)settings, on_created, topic);
}

static void note_refusal(struct topic *topic, unsigned settings, const char *problem)
{
    topic->refused |= settings;
    topic->refused_ms = clock_steady_ms();
    g_free(topic->refusal);
    topic->refusal = g_strdup(problem);
}

static void on_altered(void *context, const struct admin_answer *answer)
{
    struct topic *topic = context;
    if (answer->result == ADMIN_DONE) {
        await_change(topic);
        return;
    }

    unsigned settings = topic->changing;
    topic->changing = 0;
    if (answer->result != ADMIN_DENIED) {
        finish(topic, answer);
        return;
    }
    topic->lacks_right = answer->lacks_right;
    if (answer->lacks_right || topic->mends_singly)
        note_refusal(topic, answer->lacks_right ? ALL_SETTINGS : settings, answer->problem);
    for (enum topic_setting setting = 0; setting < TOPIC_SETTING_COUNT; setting++) {
        int64_t *ceiling = &topic->ceiling[setting], asked = topic->asked[setting];
        if (topic->refused & settings & 1U << setting && !answer->lacks_right)
            *ceiling = MIN(*ceiling > 0 ? *ceiling : INT64_MAX, asked >= 0 ? asked : INT64_MAX);
    }
    topic->mends_singly = true;
    task_soon(&topic->ask);
}

/* Returns whether it has asked the broker for a change. */
static bool mend(struct topic *topic, const struct admin_answer *found, struct topic_faults faults)
{
    const char *changes[2 * TOPIC_SETTING_COUNT + 1] = { NULL }, **next = changes;
    bool expires = false;
    for (size_t i = 0; i < faults.count && !(topic->mends_singly && next > changes); i++) {
        struct topic_fault *fault = &faults.all[i];
        bool is_refused = topic->refused & 1U << fault->setting;
        expires |= is_refused && fault->harm >= HARM_EXPIRY;
        /* Old records that compaction has kept would go at once. */
        bool would_delete = expires && g_str_equal(fault->value, "delete");
        int64_t less = is_refused && !topic->lacks_right
                           ? topic_compromise(found, fault->setting, topic->ceiling[fault->setting])
                           : 0;
        if (less > 0)
            g_snprintf(fault->value, sizeof fault->value, "%" PRId64, less);
        else if (is_refused || would_delete || fault->is_chosen)
            continue;
        topic->asked[fault->setting] = g_ascii_strtoll(fault->value, NULL, 10);
        topic->changing |= 1U << fault->setting;
        *next++ = topic_setting_name(fault->setting);
        *next++ = fault->value;
    }
    if (next > changes)
        admin_alter(topic->topics->admin, topic->name, changes, false, on_altered, topic);
    return next > changes;
}

/* Returns false while a change that the broker has accepted may still be on its way. */
static bool confirm_change(struct topic *topic, const struct admin_answer *found,
                           const struct topic_faults *faults)
{
    unsigned unchanged = 0;
    for (size_t i = 0; i < faults->count; i++) {
        enum topic_setting setting = faults->all[i].setting;
        if (topic->asked[setting] <= 0 || topic_limit(found, setting) < topic->asked[setting])
            unchanged |= topic->changing & 1U << setting;
    }
    if (unchanged && clock_steady_ms() < topic->appear_by_ms)
        return false;

    if (unchanged)
        note_refusal(topic, unchanged, "the broker accepts the change and does not make it");
    for (enum topic_setting setting = 0; setting < TOPIC_SETTING_COUNT; setting++) {
        if (unchanged & 1U << setting)
            topic->ceiling[setting] = 0;
        else if (topic->changing & topic->refused & 1U << setting)
            log_info("raised %s of topic %s to %" PRId64, topic_setting_name(setting), topic->name,
                     topic->asked[setting]);
        else if (topic->changing & 1U << setting)
            log_info("mended %s of topic %s", topic_setting_name(setting), topic->name);
    }
    topic->changing = 0;
    return true;
}

/* On the faults that retryd cannot mend. */
static void judge(struct topic *topic, const struct topic_faults *faults)
{
    enum harm harm = topic_worst_harm(faults);
    if (harm == HARM_NONE) {
        complain(topic, NULL, false);
        return;
    }

    /* With a right missing, someone can lift the limit. Where the service cannot, copying does. */
    bool is_copied = harm == HARM_EXPIRY && !topic->lacks_right;
    g_autofree char *what = topic_explain_faults(topic->name, faults);
    g_autofree char *command = topic_mending_command(topic->topics->config, topic->name, faults);
    GString *text = g_string_new(what);
    if (topic->refused)
        g_string_append_printf(text, ". retryd cannot change that (%s)",
                               topic->lacks_right ? "it has no AlterConfigs right on the topic"
                                                  : topic->refusal);
    if (is_copied)
        g_string_append(text, ", so it copies records forward before they expire");
    g_string_append_printf(text, ". To mend it: %s", command);
    complain(topic, g_string_free(text, FALSE), harm >= HARM_EXPIRY && !is_copied);
}

static void review(struct topic *topic, const struct admin_answer *found)
{
    struct topics *topics = topic->topics;
    topics->is_away = false;
    topic->retention_ms = found->is_deleting ? found->retention_ms : -1;
    g_autofree char *unreported = topic_explain_unreported(topic->name, found);
    if (unreported && !topics->told_unreported) {
        topics->told_unreported = true;
        log_warn("%s; compare it with what `retryd topics` prints", unreported);
    }

    /* A record that is held past its time needs its topic as a longer delay would. */
    struct config config = *topics->config;
    config.max_delay_ms += topics->overdue_ms;
    struct topic_faults faults = topic_find_faults(&config, topic->name, found);
    if (!confirm_change(topic, found, &faults)) {
        task_after(&topic->ask, APPEAR_POLL_MS);
    } else if (!mend(topic, found, faults)) {
        judge(topic, &faults);
        if (faults.count == 0 || clock_steady_ms() - topic->refused_ms > REFUSAL_LIFE_MS) {
            topic->refused = 0;
            topic->mends_singly = topic->lacks_right = false;
        }
        finish(topic, found);
    }
}

static void on_described(void *context, const struct admin_answer *answer)
{
    struct topic *topic = context;
    struct topics *topics = topic->topics;
    if (answer->result == ADMIN_DONE) {
        review(topic, answer);
        return;
    }
    if (answer->result == ADMIN_DENIED && !topics->told_no_describe) {
        topics->told_no_describe = true;
        log_warn("cannot describe topics such as %s (%s); their settings go unchecked", topic->name,
                 answer->problem);
    }

    bool is_missing = answer->result == ADMIN_NO_TOPIC;
    bool is_new = clock_steady_ms() < topic->appear_by_ms;
    bool may_be_missing = is_missing || (answer->result == ADMIN_DENIED && !topic->is_checked);
    if (is_missing && is_new) {
        task_after(&topic->ask, APPEAR_POLL_MS);
    } else if (may_be_missing && !is_new && topics->config->create_topics) {
        topic->changing = 0;
        topic->creation = 0;
        topic->replication = REPLICATION_WANTED;
        create(topic);
    } else {
        if (is_missing)
            complain(topic,
                     g_strdup_printf("%s does not exist; create it as `retryd topics` prints, or "
                                     "set [retry] create_topics = true",
                                     topic->name),
                     false);
        finish(topic, answer);
    }
}

static void ask(void *context)
{
    struct topic *topic = context;
    topic->is_busy = true;
    admin_describe(topic->topics->admin, topic->name, on_described, topic);
}

static void run_round(void *context)
{
    struct topics *topics = context;
    size_t count = topics_are_checked(topics) ? MIN(topics->count, ROUND_TOPICS) : topics->count;
    for (size_t i = 0; i < count; i++) {
        struct topic *topic = &topics->all[topics->turn++ % topics->count];
        if (!topic->is_busy)
            ask(topic);
    }
    task_after(&topics->round, ROUND_MS);
}

struct topics *topics_new(const struct config *config, struct admin *admin,
                          void (*on_checked)(void *context, bool are_safe), void *context)
{
    struct topics *topics = g_new(struct topics, 1);
    *topics = (struct topics){ config, admin, on_checked, context };
    topics->count = g_strv_length((char **)config->own_topics);
    topics->all = g_new(struct topic, topics->count);
    for (size_t i = 0; i < topics->count; i++) {
        topics->all[i] = (struct topic){ topics, config->own_topics[i], .retention_ms = -1 };
        task_init(&topics->all[i].ask, ask, &topics->all[i]);
    }
    task_init(&topics->round, run_round, topics);
    task_soon(&topics->round);
    return topics;
}

void topics_free(struct topics *topics)
{
    if (!topics)
        return;
    task_stop(&topics->round);
    for (size_t i = 0; i < topics->count; i++) {
        task_stop(&topics->all[i].ask);
        g_free(topics->all[i].refusal);
        g_free(topics->all[i].complaint);
    }
    g_free(topics->all);
    g_free(topics);
}

void topics_keep_overdue(struct topics *topics, int64_t overdue_ms)
{
    topics->overdue_ms = CLAMP(overdue_ms / DAY_MS, 0, OVERDUE_MAX_DAYS) * DAY_MS;
}

bool topics_are_checked(const struct topics *topics)
{
    return topics->checked == topics->count;
}

bool topics_broker_is_away(const struct topics *topics)
{
    return topics->is_away;
}

const char *topics_hindrance(const struct topics *topics)
{
    return !topics->is_away && *topics->hindrance.text ? topics->hindrance.text : NULL;
}

int64_t topics_retention_ms(const struct topics *topics, const char *name)
{
    for (size_t i = 0; i < topics->count; i++) {
        if (g_str_equal(topics->all[i].name, name))
            return topics->all[i].retention_ms;
    }
    return -1;
}

const char *topics_danger(const struct topics *topics)
{
    for (size_t i = 0; i < topics->count; i++) {
        if (topics->all[i].is_unsafe)
            return topics->all[i].complaint;
    }
    return NULL;
}
