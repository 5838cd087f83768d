/* How this instance stands, as the API shows it. */
#include "dead/dead_letters.h"
#include "node/query.h"

static int64_t waiting_in(const struct log *log)
{
    int64_t count = 0;
    for (guint i = 0; log && log_is_listed(log) && i < log->queues->len; i++)
        count += queue_waiting(log->queues->pdata[i]);
    return count;
}

static json_t *view_partitions(const struct node *node)
{
    const GPtrArray *all = query_partitions(node);
    json_t *partitions = query_scope(node);
    for (guint i = 0; all && i < all->len; i++) {
        const struct partition *partition = all->pdata[i];
        json_object_update_new(json_array_get(partitions, i),
                               json_pack("{s:I, s:I}", "waiting",
                                         JSON_IN(waiting_in(partition->log)), "unread",
                                         JSON_IN(reader_unread(&partition->reader))));
    }
    return partitions;
}

static void add_tiers(json_t *tiers, const struct node *node, char **topics)
{
    const GPtrArray *logs = node->retry->backlog->logs;
    for (; *topics; topics++) {
        int64_t waiting = 0;
        for (guint i = 0; i < logs->len; i++) {
            const struct log *log = logs->pdata[i];
            waiting += g_str_equal(log->account.topic, *topics) ? waiting_in(log) : 0;
        }
        const struct tier_tally *tally = counters_tier(node->instance.counters, *topics);
        json_array_append_new(tiers,
                              json_pack("{s:s, s:I, s:I, s:I}", "topic", *topics, "waiting",
                                        JSON_IN(waiting), "received", JSON_IN(tally->received),
                                        "released", JSON_IN(tally->released)));
    }
}

static json_t *view_tiers(const struct node *node)
{
    const struct config *config = node->instance.config;
    json_t *tiers = json_array();
    add_tiers(tiers, node, config->topics);
    for (guint i = 0; i < config->adoptions->len; i++)
        add_tiers(tiers, node, ((struct adopt_config *)config->adoptions->pdata[i])->topics);
    return tiers;
}

static json_t *view_route(const struct node *node, const struct tally *tally,
                          struct waiting waiting)
{
    const struct config *config = node->instance.config;
    double rate_per_s = lower_rate(config_target(config, tally->source).rate_per_s,
                                   config_target(config, tally->target).rate_per_s);
    return json_pack(
        "{s:s, s:s, s:s, s:I, s:I, s:o?, s:I, s:I, s:I, s:b, s:o?, s:s?}", "topic", tally->target,
        "source", tally->source, "group", tally->group, "waiting", JSON_IN(waiting.count),
        "overdue", JSON_IN(waiting.overdue), "next_due_ms",
        waiting.next_due_ms == NEVER ? NULL : json_integer(waiting.next_due_ms), "received",
        JSON_IN(tally->received), "released", JSON_IN(tally->released), "dead",
        JSON_IN(tally->dead), "paused",
        routes_are_paused(node->retry->routes, tally->source, tally->group, tally->target),
        "rate_per_s", rate_per_s > 0 ? json_real(rate_per_s) : NULL, "problem",
        query_broker_is_away(node) ? NULL : waiting.problem);
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    int order = strcmp(a->source, b->source);
    order = order != 0 ? order : strcmp(a->group, b->group);
    return order != 0 ? order : strcmp(a->target, b->target);
}

static json_t *view_routes(const struct node *node, const struct waiting_count *count,
                           const GList *tallies)
{
    json_t *routes = json_array();
    for (const GList *item = tallies; item; item = item->next) {
        const struct tally *tally = item->data;
        struct waiting waiting = waiting_count_of(count, tally);
        /* The one with no names has what was dead on arrival, on its way to the dead-letter topic.
         */
        if (*tally->target || waiting.count > 0)
            json_array_append_new(routes, view_route(node, tally, waiting));
    }
    return routes;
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

static json_t *view_counts(struct node *node, const struct waiting_count *count,
                           const struct tally *sum)
{
    struct db_usage usage = db_usage(node->instance.db);
    return json_pack(
        "{s:{s:I, s:I, s:I, s:I, s:I, s:I, s:I}, s:{s:I, s:I}, s:{s:o, s:o, s:I}}", "totals",
        "waiting", JSON_IN(count->total.count), "overdue", JSON_IN(count->total.overdue), "unread",
        JSON_IN(intake_unread(node->retry->intake)), "dead_letters",
        JSON_IN(dead_letters_status(node->dead_letters).count), "received", JSON_IN(sum->received),
        "released", JSON_IN(sum->released), "dead", JSON_IN(sum->dead), "store", "used_bytes",
        JSON_IN(usage.used_bytes), "room_bytes", JSON_IN(usage.room_bytes), "lateness", "bounds_ms",
        view_integers(lateness_bounds_ms, LATENESS_BUCKETS - 1), "counts",
        view_integers(sum->lateness, LATENESS_BUCKETS), "sum_ms", JSON_IN(sum->lateness_sum_ms));
}

json_t *query_status(struct node *node, const struct waiting_count *count)
{
    struct instance *instance = &node->instance;
    g_autoptr(GList) tallies =
        g_list_sort(g_hash_table_get_values(instance->counters->tallies), compare_tallies);
    const struct tally sum = sum_tallies(tallies);
    json_auto_t *pauses = query_pauses(node);
    json_t *status =
        json_pack("{s:s, s:o, s:o, s:I, s:I, s:b, s:o, s:s, s:o, s:o, s:o, s:O}", "version",
                  RETRYD_VERSION, "instance", json_text(slice_of(g_get_host_name())), "group",
                  json_text(slice_of(instance->config->group_id)), "started_at_ms",
                  JSON_IN(instance->started_ms), "now_ms", JSON_IN(count->now_ms), "ready",
                  !node_unready_reason(node), "problems", query_problems(node, count, pauses),
                  "dead_letter_topic", instance->config->dead_letter_topic, "partitions",
                  view_partitions(node), "tiers", view_tiers(node), "targets",
                  view_routes(node, count, tallies), "pauses", pauses);
    json_object_update_new(status, view_counts(node, count, &sum));

    /* It goes out even if the store fails, which is then among the problems. */
    instance_check_store(instance);
    return status;
}
