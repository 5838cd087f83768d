#include "retry/targets.h"

#include "base/log.h"
#include "io/admin.h"
#include "store/decision_rows.h"

enum {
    QUESTIONS_MAX = 64,
    PROFILE_LIFE_MS = 30000,
    MISSING_LIFE_MS = 500, /* A target that has just been created must not be called missing. */
};

struct targets {
    struct instance *instance;
    GHashTable *by_name;
    json_t *rates;
    int questions;
    bool told_hidden;
};

static void target_free(void *pointer)
{
    struct target *target = pointer;
    g_free(target->refusal);
    g_free(target->name);
    g_free(target);
}

json_t *targets_rates(const struct targets *targets)
{
    return targets->rates;
}

double targets_rate_per_s(const struct targets *targets, const char *topic)
{
    double set =
        json_number_value(json_object_get(json_object_get(targets->rates, topic), "rate_per_s"));
    return set > 0 ? set : config_target(targets->instance->config, topic).rate_per_s;
}

static void read_settings(void *name, void *pointer, void *unused)
{
    struct target *target = pointer;
    double before_per_s = target->settings.rate_per_s;
    target->settings = config_target(target->targets->instance->config, target->name);
    target->settings.rate_per_s = targets_rate_per_s(target->targets, target->name);
    if (target->settings.rate_per_s == before_per_s)
        return;
    pace_set(&target->pace, target->settings.rate_per_s);
    target->use = (struct target_use){ 0 };
}

struct target *targets_get(struct targets *targets, struct slice name)
{
    g_autofree char *text = slice_to_text(name);
    struct target *target = g_hash_table_lookup(targets->by_name, text);
    if (target)
        return target;

    target = g_new(struct target, 1);
    *target = (struct target){ targets, g_steal_pointer(&text) };
    struct error err;
    if (config_check_target(targets->instance->config, name, &err) != 0)
        target->refusal = g_strdup(err.text);
    read_settings(NULL, target, NULL);
    g_hash_table_insert(targets->by_name, target->name, target);
    return target;
}

void targets_reload(struct targets *targets)
{
    json_auto_t *rates = decision_rows_list(targets->instance->db, DECISION_RATE, RATES_MAX);
    if (!db_has_failed(targets->instance->db)) {
        json_decref(targets->rates);
        targets->rates = json_incref(rates);
    }
    g_hash_table_foreach(targets->by_name, read_settings, NULL);
}

static gboolean is_unused(void *name, void *pointer, void *unused)
{
    const struct target *target = pointer;
    return target->routes == 0 && !target->is_asking;
}

void targets_sweep(struct targets *targets)
{
    g_hash_table_foreach_remove(targets->by_name, is_unused, NULL);
}

static void on_described(void *context, const struct admin_answer *answer)
{
    struct target *target = context;
    struct targets *targets = target->targets;
    target->is_asking = false;
    targets->questions--;
    if (answer->result == ADMIN_FAILED)
        return;

    int64_t now_ms = clock_steady_ms();
    if (target->profile != TARGET_MISSING)
        target->missing_since_ms = now_ms;
    target->profile = answer->result == ADMIN_DONE       ? TARGET_PRESENT
                      : answer->result == ADMIN_NO_TOPIC ? TARGET_MISSING
                                                         : TARGET_HIDDEN;
    target->described_ms = now_ms;
    target->is_compacted = answer->is_compacted;
    target->max_record_bytes = answer->max_record_bytes;

    if (target->profile == TARGET_HIDDEN && !targets->told_hidden) {
        targets->told_hidden = true;
        log_warn("cannot describe targets such as %s (%s), so a compacted one is not refused",
                 target->name, answer->problem);
    }
    if (target->profile != TARGET_MISSING)
        producer_prepare(targets->instance->producer, target->name);
}

static bool is_fresh(const struct target *target)
{
    int64_t life_ms = target->profile == TARGET_MISSING ? MISSING_LIFE_MS : PROFILE_LIFE_MS;
    return target->profile != TARGET_UNKNOWN && clock_steady_ms() - target->described_ms < life_ms;
}

void target_refresh(struct target *target)
{
    struct targets *targets = target->targets;
    if (target->refusal || target->is_asking || is_fresh(target) ||
        targets->questions == QUESTIONS_MAX)
        return;
    target->is_asking = true;
    targets->questions++;
    admin_describe(targets->instance->admin, target->name, on_described, target);
}

enum target_verdict target_judge(struct target *target, struct error *cause)
{
    if (target->refusal) {
        error_format(cause, "%s", target->refusal);
        return TARGET_REFUSED;
    }

    target_refresh(target);
    if (target->profile == TARGET_UNKNOWN)
        return TARGET_WAIT;
    if (target->profile == TARGET_MISSING) {
        int64_t missing_ms = target->described_ms - target->missing_since_ms;
        if (!is_fresh(target) ||
            missing_ms < target->targets->instance->config->missing_target_grace_ms)
            return TARGET_WAIT;
        error_format(cause, "the target topic %s does not exist", target->name);
        return TARGET_UNDELIVERABLE;
    }
    if (target->is_compacted && !target->settings.allow_compacted) {
        error_format(cause,
                     "the target %s is compacted, so a late retry would overwrite a newer value; "
                     "set allow_compacted in [target:%s] to allow that",
                     target->name, target->name);
        return TARGET_REFUSED;
    }
    return TARGET_SEND;
}

struct targets *targets_new(struct instance *instance)
{
    struct targets *targets = g_new0(struct targets, 1);
    targets->instance = instance;
    targets->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, target_free);
    return targets;
}

void targets_free(struct targets *targets)
{
    json_decref(targets->rates);
    g_hash_table_unref(targets->by_name);
    g_free(targets);
}
