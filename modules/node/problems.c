/* What an operator should know is wrong just now. */
#include <inttypes.h>

#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "node/query.h"

enum { NAMED_MAX = 5, NEARLY_FULL_PERCENT = 70 };

G_GNUC_PRINTF(3, 4)
static void add(json_t *problems, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    json_array_append_new(
        problems, json_pack("{s:s, s:o}", "code", code, "message", json_text(slice_of(message))));
}

static void find_in_store(json_t *problems, struct node *node)
{
    const struct intake *intake = node->retry->intake;
    struct db_usage usage = db_usage(node->instance.db);
    int64_t percent = 100 * usage.used_bytes / MAX(usage.used_bytes + usage.room_bytes, 1);
    if (intake->has_failed)
        add(problems, "store_full",
            "New records wait in Kafka, because its store cannot be written.");
    else if (intake->is_full)
        add(problems, "store_full",
            "New records wait in Kafka until they are due, because its store is full.");
    else if (percent >= NEARLY_FULL_PERCENT)
        add(problems, "store_nearly_full",
            "The store is %" PRId64 "%% full. Raise [store] max_size, or free some disk.", percent);
}

static void find_in_dead_letters(json_t *problems, struct node *node)
{
    int64_t stuck = release_stuck_count(node->retry->release);
    if (stuck > 0)
        add(problems, "stuck_dead_letters",
            "The broker refuses dead letters, so they stay waiting: %" PRId64 ". The log says why.",
            stuck);
    struct dead_status dead = dead_letters_status(node->dead_letters);
    if (dead.is_full)
        add(problems, "dead_letters_unindexed",
            "Dead letters have used their half of the store. Not listed until others are resolved: "
            "%" PRId64 ".",
            dead.unindexed);
    else if (dead.is_behind)
        add(problems, "dead_letters_unindexed",
            "Not listed yet: the rest of the dead-letter topic, which is still being read.");
}

static void find_in_routes(json_t *problems, const struct routes *routes)
{
    for (guint i = 0, named = 0; i < routes->all->len && named < NAMED_MAX; i++) {
        const struct route *route = routes->all->pdata[i];
        if (route->problem && route->load.stored_bytes > 0) {
            named++;
            add(problems, "target_failing", "Sending to %s fails: %s.",
                route->target ? route->target->name : "the dead-letter topic", route->problem);
        }
    }
}

static void find_in_pauses(json_t *problems, const json_t *pauses)
{
    size_t count = json_array_size(pauses);
    for (size_t i = 0; i < MIN(count, NAMED_MAX); i++) {
        const json_t *pause = json_array_get(pauses, i);
        const char *group = json_string_value(json_object_get(pause, "group"));
        add(problems, "paused", "%s was paused%s%s by %s.",
            json_string_value(json_object_get(pause, "topic")), group ? " for " : "",
            group ? group : "", json_string_value(json_object_get(pause, "by")));
    }
    if (count > NAMED_MAX)
        add(problems, "paused", "More paused targets: %zu.", count - NAMED_MAX);
}

json_t *query_problems(struct node *node)
{
    json_t *problems = json_array();
    const char *unready = node_unready_reason(node);
    const char *progress = progress_problem(node->retry->progress);
    bool is_away = query_broker_is_away(node);
    if (is_away)
        add(problems, "broker_away", "The broker does not answer. Records wait until it is back.");
    else if (unready && !node->retry->intake->has_failed)
        add(problems, "not_ready", "This instance is not ready: %s.", unready);
    if (topics_danger(node->instance.topics))
        add(problems, "topic_unsafe", "Topic %s", topics_danger(node->instance.topics));
    if (progress)
        add(problems, "progress_unusable", "%s cannot be used, so a takeover repeats records: %s.",
            node->instance.config->progress_topic, progress);
    if (fleet_problem(node->fleet))
        add(problems, "fleet_unusable",
            "%s cannot be used, so instances cannot ask one another: %s.",
            node->instance.config->fleet_topic, fleet_problem(node->fleet));
    find_in_store(problems, node);
    find_in_dead_letters(problems, node);
    if (!is_away)
        find_in_routes(problems, node->retry->routes);
    return problems;
}

void query_add_shared_problems(json_t *status)
{
    json_t *problems = json_object_get(status, "problems");
    find_in_pauses(problems, json_object_get(status, "pauses"));

    const json_t *targets = json_object_get(status, "targets");
    int64_t now_ms = json_integer_value(json_object_get(status, "now_ms")), oldest_ms = now_ms;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *due = json_object_get(json_array_get(targets, i), "next_due_ms");
        if (json_is_integer(due))
            oldest_ms = CLAMP(json_integer_value(due), 0, oldest_ms);
    }
    int64_t overdue =
        json_integer_value(json_object_get(json_object_get(status, "totals"), "overdue"));
    if (overdue > 0) {
        g_autofree char *late = units_format_duration((now_ms - oldest_ms) / SECOND_MS * SECOND_MS);
        add(problems, "overdue", "%" PRId64 " overdue, the oldest by %s.", overdue, late);
    }
}
