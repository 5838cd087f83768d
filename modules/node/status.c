/* How this instance stands, and how all do together. */
#include "dead/dead_letters.h"
#include "node/merge.h"
#include "node/query.h"

static int64_t waiting_in(const struct log *log, struct scope scope)
{
    int64_t count = 0;
    for (guint i = 0; log && log_is_listed(log) && i < log->queues->len; i++) {
        const struct queue *queue = log->queues->pdata[i];
        if (scope_accepts(scope, queue->route->name.source, queue->route->name.group))
            count += queue_waiting(queue);
    }
    return count;
}

static json_t *view_partitions(const struct node *node, struct scope scope)
{
    const GPtrArray *all = query_partitions(node);
    json_t *partitions = query_scope(node);
    for (guint i = 0; all && i < all->len; i++) {
        const struct partition *partition = all->pdata[i];
        json_object_update_new(json_array_get(partitions, i),
                               json_pack("{s:I, s:I}", "waiting",
                                         JSON_IN(waiting_in(partition->log, scope)), "unread",
                                         JSON_IN(reader_unread(&partition->reader))));
    }
    return partitions;
}

static json_t *view_tiers(const struct node *node, struct scope scope)
{
    const GPtrArray *logs = node->retry->backlog->logs;
    json_t *tiers = json_array();
    for (const char **topics = node->instance.config->sources; *topics; topics++) {
        int64_t waiting = 0;
        for (guint i = 0; i < logs->len; i++) {
            const struct log *log = logs->pdata[i];
            waiting += g_str_equal(log->account.topic, *topics) ? waiting_in(log, scope) : 0;
        }
        const struct tier_tally *tally = counters_tier(node->instance.counters, *topics);
        json_array_append_new(tiers,
                              json_pack("{s:s, s:I, s:I, s:I}", "topic", *topics, "waiting",
                                        JSON_IN(waiting), "received", JSON_IN(tally->received),
                                        "released", JSON_IN(tally->released)));
    }
    return tiers;
}

static json_t *view_route(const struct node *node, const struct tally *tally,
                          struct waiting waiting)
{
    return json_pack("{s:s, s:s, s:s, s:I, s:I, s:o?, s:I, s:I, s:I, s:s?}", "topic", tally->target,
                     "source", tally->source, "group", tally->group, "waiting",
                     JSON_IN(waiting.count), "overdue", JSON_IN(waiting.overdue), "next_due_ms",
                     waiting.next_due_ms == NEVER ? NULL : json_integer(waiting.next_due_ms),
                     "received", JSON_IN(tally->received), "released", JSON_IN(tally->released),
                     "dead", JSON_IN(tally->dead), "problem",
                     query_broker_is_away(node) ? NULL : waiting.problem);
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

static GList *tallies_within(const struct counters *counters, struct scope scope)
{
    GList *tallies = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, counters->tallies);
    for (struct tally *tally = NULL; g_hash_table_iter_next(&all, NULL, (void **)&tally);) {
        if (scope_accepts(scope, slice_of(tally->source), slice_of(tally->group)))
            tallies = g_list_prepend(tallies, tally);
    }
    return tallies;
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
        "{s:{s:I, s:I, s:I, s:I, s:I, s:I}, s:{s:I, s:I}, s:{s:o, s:I}}", "totals", "waiting",
        JSON_IN(count->total.count), "overdue", JSON_IN(count->total.overdue), "unread",
        JSON_IN(intake_unread(node->retry->intake)), "received", JSON_IN(sum->received), "released",
        JSON_IN(sum->released), "dead", JSON_IN(sum->dead), "store", "used_bytes",
        JSON_IN(usage.used_bytes), "room_bytes", JSON_IN(usage.room_bytes), "lateness", "counts",
        view_integers(sum->lateness, LATENESS_BUCKETS), "sum_ms", JSON_IN(sum->lateness_sum_ms));
}

static void answer_status(struct answer *answer)
{
    struct node *node = answer->node;
    struct instance *instance = &node->instance;
    const struct waiting_count *count = query_count_for(answer, COUNT_OVERDUE);
    if (!waiting_count_step(answer->state)) {
        answer_again(answer, 0);
        return;
    }

    struct scope scope = scope_of(json_object_get(answer->question, "filter"));
    g_autoptr(GList) tallies = tallies_within(instance->counters, scope);
    const struct tally sum = sum_tallies(tallies);
    answer_give(answer,
                json_pack("{s:o, s:I, s:o, s:o, s:o, s:o, s:o}", "name",
                          json_text(slice_of(instance_name(instance))), "started_at_ms",
                          JSON_IN(instance->started_ms), "problems", query_problems(node),
                          "partitions", view_partitions(node, scope), "tiers",
                          view_tiers(node, scope), "targets", view_routes(node, count, tallies),
                          "counts", view_counts(node, count, &sum)));

    /* It goes out even if the store fails, which is then among the problems. */
    instance_check_store(instance);
}

/* Every instance counts all new dead letters. */
static const struct merge_rules rules = { (const char *const[]){ "next_due_ms", NULL },
                                          (const char *const[]){ "dead", NULL } };

static const char *text_in(const json_t *object, const char *name)
{
    return slice_data(json_slice(json_object_get(object, name)));
}

static bool has_equal(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (json_equal(json_array_get(array, i), value))
            return true;
    }
    return false;
}

/* A problem that not all have says whose it is. */
static json_t *merge_problems(const json_t *answers)
{
    json_t *merged = json_array();
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *answer = json_array_get(answers, i);
        const json_t *problems = json_object_get(answer, "problems");
        for (size_t p = 0; p < json_array_size(problems); p++) {
            json_t *problem = json_array_get(problems, p);
            bool is_shared = true;
            for (size_t other = 0; other < json_array_size(answers); other++)
                is_shared &=
                    has_equal(json_object_get(json_array_get(answers, other), "problems"), problem);
            if (!is_shared)
                json_array_append_new(
                    merged, json_pack("{s:s, s:o}", "code", text_in(problem, "code"), "message",
                                      json_sprintf("On %s: %s", text_in(answer, "name"),
                                                   text_in(problem, "message"))));
            else if (i == 0)
                json_array_append(merged, problem);
        }
    }
    return merged;
}

static json_t *merge_routes(const struct node *node, const json_t *answers)
{
    const struct targets *targets = node->retry->routes->targets;
    json_t *routes = merge_rows(answers, "targets",
                                (const char *const[]){ "source", "group", "topic", NULL }, rules);
    for (size_t i = 0; i < json_array_size(routes); i++) {
        json_t *route = json_array_get(routes, i);
        const char *source = text_in(route, "source"), *target = text_in(route, "topic");
        double rate_per_s =
            lower_rate(targets_rate_per_s(targets, source), targets_rate_per_s(targets, target));
        json_object_update_new(route, json_pack("{s:b, s:o?}", "paused",
                                                routes_are_paused(node->retry->routes, source,
                                                                  text_in(route, "group"), target),
                                                "rate_per_s",
                                                rate_per_s > 0 ? json_real(rate_per_s) : NULL));
    }
    return routes;
}

/* In the order of the configuration. */
static json_t *merge_tiers(const struct node *node, const json_t *answers)
{
    json_auto_t *sums = merge_rows(answers, "tiers", (const char *const[]){ "topic", NULL }, rules);
    json_auto_t *by_topic = json_object();
    for (size_t i = 0; i < json_array_size(sums); i++)
        json_object_set(by_topic, text_in(json_array_get(sums, i), "topic"),
                        json_array_get(sums, i));
    json_t *tiers = view_tiers(node, (struct scope){ .topics = slice_of("") });
    for (size_t i = 0; i < json_array_size(tiers); i++) {
        json_t *tier = json_array_get(tiers, i);
        json_object_update(tier, json_object_get(by_topic, text_in(tier, "topic")));
    }
    return tiers;
}

static json_t *view_instances(const json_t *answers)
{
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *answer = json_array_get(answers, i);
        const json_t *counts = json_object_get(answer, "counts");
        json_array_append_new(
            rows, json_pack("{s:s, s:O, s:O, s:O}", "name", text_in(answer, "name"),
                            "started_at_ms", json_object_get(answer, "started_at_ms"), "waiting",
                            json_object_get(json_object_get(counts, "totals"), "waiting"), "store",
                            json_object_get(counts, "store")));
    }
    json_auto_t *all = json_pack("[{s:O}]", "rows", rows);
    return merge_rows(all, "rows", (const char *const[]){ "name", "started_at_ms", NULL }, rules);
}

static json_t *merge_status(struct node *node, const json_t *question, const json_t *answers)
{
    struct instance *instance = &node->instance;
    json_t *status =
        json_pack("{s:s, s:o, s:o, s:I, s:I, s:b, s:o, s:s, s:o, s:o, s:o, s:o, s:o}", "version",
                  RETRYD_VERSION, "instance", json_text(slice_of(instance_name(instance))), "group",
                  json_text(slice_of(instance->config->group_id)), "started_at_ms",
                  JSON_IN(instance->started_ms), "now_ms", JSON_IN(instance_now_ms(instance)),
                  "ready", !node_unready_reason(node), "problems", merge_problems(answers),
                  "dead_letter_topic", instance->config->dead_letter_topic, "partitions",
                  merge_rows(answers, "partitions",
                             (const char *const[]){ "topic", "partition", NULL }, rules),
                  "tiers", merge_tiers(node, answers), "targets", merge_routes(node, answers),
                  "pauses", query_pauses(node), "by_instance", view_instances(answers));
    for (size_t i = 0; i < json_array_size(answers); i++)
        merge_add(status, json_object_get(json_array_get(answers, i), "counts"), rules);
    json_object_set_new(json_object_get(status, "totals"), "dead_letters",
                        json_integer(dead_letters_status(node->dead_letters).count));
    json_object_set_new(json_object_get(status, "lateness"), "bounds_ms",
                        view_integers(lateness_bounds_ms, LATENESS_BUCKETS - 1));
    query_add_shared_problems(status);
    instance_check_store(instance);
    return status;
}

const struct question_kind status_question = { "status", QUESTION_GLANCE, answer_status,
                                               merge_status };
