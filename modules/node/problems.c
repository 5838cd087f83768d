#include "node/problems.h"

#include "node/node.h"

#include <inttypes.h>

#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "retry/intake.h"
#include "retry/release.h"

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

static void find_in_store(json_t *problems, struct instance *instance)
{
    const char *pause_reason = intake_pause_reason(instance->intake);
    struct db_usage usage = db_usage(instance->db);
    int64_t percent = 100 * usage.used_bytes / MAX(usage.used_bytes + usage.room_bytes, 1);
    if (pause_reason)
        add(problems, "store_full", "New records wait in Kafka, because %s.", pause_reason);
    else if (percent >= NEARLY_FULL_PERCENT)
        add(problems, "store_nearly_full",
            "The store is %" PRId64 "%% full. Raise [store] max_size, or free some disk.", percent);
}

static void find_in_dead_letters(json_t *problems, struct instance *instance)
{
    int64_t stuck = release_stuck_count(instance->release);
    if (stuck > 0)
        add(problems, "stuck_dead_letters",
            "The broker refuses dead letters, so they stay waiting: %" PRId64 ". The log says why.",
            stuck);
    struct dead_status dead = dead_letters_status(instance->dead_letters);
    if (dead.is_full)
        add(problems, "dead_letters_unindexed",
            "Dead letters have used their half of the store. Not listed until others are resolved: "
            "%" PRId64 ".",
            dead.unindexed);
    else if (dead.is_behind)
        add(problems, "dead_letters_unindexed",
            "Not listed yet: the rest of the dead-letter topic, which is still being read.");
}

static void find_in_targets(json_t *problems, const struct targets *targets, const json_t *pauses)
{
    for (guint i = 0, named = 0; i < targets->all->len && named < NAMED_MAX; i++) {
        const struct target *target = targets->all->pdata[i];
        if (target->problem && target_stored_bytes(target) > 0) {
            named++;
            add(problems, "target_failing", "Sending to %s fails: %s.",
                *target->name ? target->name : "the dead-letter topic", target->problem);
        }
    }
    size_t count = json_array_size(pauses);
    for (size_t i = 0; i < MIN(count, NAMED_MAX); i++) {
        const json_t *pause = json_array_get(pauses, i);
        add(problems, "paused", "%s was paused by %s.",
            json_string_value(json_object_get(pause, "topic")),
            json_string_value(json_object_get(pause, "by")));
    }
    if (count > NAMED_MAX)
        add(problems, "paused", "More paused targets: %zu.", count - NAMED_MAX);
}

json_t *problems_find(struct instance *instance, const struct survey *survey, const json_t *pauses)
{
    json_t *problems = json_array();
    const char *unready = node_unready_reason(instance);
    if (topics_broker_is_away(instance->topics))
        add(problems, "broker_away", "The broker does not answer. Records wait until it is back.");
    else if (unready && unready != intake_pause_reason(instance->intake))
        add(problems, "not_ready", "This instance is not ready: %s.", unready);
    if (topics_danger(instance->topics))
        add(problems, "topic_unsafe", "Topic %s", topics_danger(instance->topics));
    find_in_store(problems, instance);
    find_in_dead_letters(problems, instance);
    find_in_targets(problems, instance->targets, pauses);

    if (survey->total.overdue > 0) {
        int64_t late_ms = survey->now_ms - MAX(survey->total.next_due_ms, 0);
        g_autofree char *late = units_format_duration(late_ms - late_ms % SECOND_MS);
        add(problems, "overdue", "%" PRId64 " overdue, the oldest by %s.", survey->total.overdue,
            late);
    }
    return problems;
}
