/* Who the caller is, and how this instance stands. */
#include "dead/dead_letters.h"
#include "http/api.h"
#include "http/view.h"
#include "node/problems.h"
#include "retry/group.h"
#include "retry/targets.h"

static void get_session(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:s, s:s, s:b, s:b, s:s}", "role",
                                request->role == ROLE_ADMIN ? "admin" : "read", "name",
                                request->who, "has_tokens", request->has_tokens, "is_demo",
                                request->http->extra_routes != NULL, "version", RETRYD_VERSION));
}

static void add_to(json_t *object, const char *name, int64_t more)
{
    json_object_set_new(object, name,
                        json_integer(json_integer_value(json_object_get(object, name)) + more));
}

static int64_t waiting_in(const struct source *source)
{
    int64_t count = 0;
    for (guint i = 0; i < source->queues->len; i++)
        count += queue_waiting(source->queues->pdata[i]);
    return count;
}

static json_t *view_partitions(const struct instance *instance)
{
    const GPtrArray *all = group_owned(instance->group);
    json_t *partitions = view_scope(instance);
    for (guint i = 0; i < all->len; i++) {
        const struct owned *owned = all->pdata[i];
        add_to(json_array_get(partitions, i), "waiting", waiting_in(owned->source));
        add_to(json_array_get(partitions, i), "unread", group_unread(instance->group, owned));
    }
    return partitions;
}

static void add_tiers(json_t *tiers, const struct instance *instance, char **topics)
{
    const GPtrArray *sources = instance->backlog->sources;
    for (; *topics; topics++) {
        int64_t waiting = 0;
        for (guint i = 0; i < sources->len; i++) {
            const struct source *source = sources->pdata[i];
            if (source_is_active(source) && g_str_equal(source->topic, *topics))
                waiting += waiting_in(source);
        }
        const struct tier_tally *tally = counters_tier(instance->counters, *topics);
        json_array_append_new(tiers, json_pack("{s:s, s:I, s:I, s:I}", "topic", *topics, "waiting",
                                               (json_int_t)waiting, "received",
                                               (json_int_t)tally->received, "released",
                                               (json_int_t)tally->released));
    }
}

static json_t *view_tiers(const struct instance *instance)
{
    const GPtrArray *adoptions = instance->config->adoptions;
    json_t *tiers = json_array();
    add_tiers(tiers, instance, instance->config->topics);
    for (guint i = 0; i < adoptions->len; i++)
        add_tiers(tiers, instance, ((struct adopt_config *)adoptions->pdata[i])->topics);
    return tiers;
}

static json_t *view_target(const struct instance *instance, const struct tally *tally,
                           struct holding holding, GHashTable *paused)
{
    const struct target *target = g_hash_table_lookup(instance->targets->by_name, tally->topic);
    double rate_per_s = config_target(instance->config, tally->topic).rate_per_s;
    return json_pack("{s:s, s:s, s:I, s:I, s:o?, s:I, s:I, s:I, s:b, s:o?, s:s?}", "topic",
                     tally->topic, "group", tally->group, "waiting", (json_int_t)holding.waiting,
                     "overdue", (json_int_t)holding.overdue, "next_due_ms",
                     holding.next_due_ms == NEVER ? NULL : json_integer(holding.next_due_ms),
                     "received", (json_int_t)tally->received, "released",
                     (json_int_t)tally->released, "dead", (json_int_t)tally->dead, "paused",
                     g_hash_table_contains(paused, tally->topic), "rate_per_s",
                     rate_per_s > 0 ? json_real(rate_per_s) : NULL, "problem",
                     target && holding.waiting > 0 ? target->problem : NULL);
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    int order = strcmp(a->topic, b->topic);
    return order != 0 ? order : strcmp(a->group, b->group);
}

static json_t *view_targets(const struct instance *instance, const struct survey *survey,
                            const GList *tallies, const json_t *pauses)
{
    g_autoptr(GHashTable) paused = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(pauses); i++)
        g_hash_table_add(
            paused, (char *)json_string_value(json_object_get(json_array_get(pauses, i), "topic")));
    json_t *targets = json_array();
    for (const GList *item = tallies; item; item = item->next) {
        const struct tally *tally = item->data;
        struct holding holding = survey_holding(survey, tally);
        /* The empty topic is what was dead on arrival, on its way to the dead-letter topic. */
        if (*tally->topic || holding.waiting > 0)
            json_array_append_new(targets, view_target(instance, tally, holding, paused));
    }
    return targets;
}

static struct tally sum_tallies(const GList *tallies)
{
    struct tally sum = { 0 };
    for (const GList *item = tallies; item; item = item->next) {
        const struct tally *tally = item->data;
        sum.received += tally->received;
        sum.released += tally->released;
        sum.dead += tally->dead;
        sum.lateness_sum_ms += tally->lateness_sum_ms;
        for (size_t i = 0; i < LATENESS_BUCKETS; i++)
            sum.lateness[i] += tally->lateness[i];
    }
    return sum;
}

static json_t *view_integers(const int64_t *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(numbers[i]));
    return array;
}

static json_t *view_counts(struct instance *instance, const struct survey *survey,
                           const struct tally *sum)
{
    struct db_usage usage = db_usage(instance->db);
    return json_pack(
        "{s:{s:I, s:I, s:I, s:I, s:I, s:I, s:I}, s:{s:I, s:I}, s:{s:o, s:o, s:I}}", "totals",
        "waiting", (json_int_t)survey->total.waiting, "overdue", (json_int_t)survey->total.overdue,
        "unread", (json_int_t)group_unread(instance->group, NULL), "dead_letters",
        (json_int_t)dead_letters_status(instance->dead_letters).count, "received",
        (json_int_t)sum->received, "released", (json_int_t)sum->released, "dead",
        (json_int_t)sum->dead, "store", "used_bytes", (json_int_t)usage.used_bytes, "room_bytes",
        (json_int_t)usage.room_bytes, "lateness", "bounds_ms",
        view_integers(lateness_bounds_ms, LATENESS_BUCKETS - 1), "counts",
        view_integers(sum->lateness, LATENESS_BUCKETS), "sum_ms", (json_int_t)sum->lateness_sum_ms);
}

static void step_status(struct request *request)
{
    struct instance *instance = request->instance;
    struct survey *survey = request->state;
    if (!survey_step(survey, instance)) {
        request_step(request, step_status);
        return;
    }

    g_autoptr(GList) tallies =
        g_list_sort(g_hash_table_get_values(instance->counters->tallies), compare_tallies);
    const struct tally sum = sum_tallies(tallies);
    json_auto_t *pauses = view_pauses(instance->db);
    json_t *status = json_pack(
        "{s:s, s:o, s:o, s:I, s:I, s:b, s:o, s:s, s:o, s:o, s:o, s:O}", "version", RETRYD_VERSION,
        "instance", json_text(slice_of(g_get_host_name())), "group",
        json_text(slice_of(instance->config->group_id)), "started_at_ms",
        (json_int_t)instance->started_ms, "now_ms", (json_int_t)survey->now_ms, "ready",
        !node_unready_reason(instance), "problems", problems_find(instance, survey, pauses),
        "dead_letter_topic", instance->config->dead_letter_topic, "partitions",
        view_partitions(instance), "tiers", view_tiers(instance), "targets",
        view_targets(instance, survey, tallies, pauses), "pauses", pauses);
    json_object_update_new(status, view_counts(instance, survey, &sum));

    /* It goes out even if the store fails, which is then among the problems. */
    instance_check_store(instance);
    request_reply(request, MHD_HTTP_OK, status);
}

static void get_status(struct request *request)
{
    if (api_allow_nothing(request) != 0)
        return;
    survey_init(request_keep(request, sizeof(struct survey), survey_clear),
                instance_now_ms(request->instance), SURVEY_OVERDUE);
    request_step(request, step_status);
}

const struct route status_routes[] = {
    { "GET", API "/session", ROLE_READ, get_session },
    { "GET", API "/status", ROLE_READ, get_status },
    { NULL },
};
