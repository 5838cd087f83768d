#include "base/counters.h"

#include "base/topic_name.h"

const int64_t lateness_bounds_ms[] = { 2,    5,    10,    25,    50,     100,    250,
                                       1000, 5000, 15000, 60000, 600000, 3600000 };

static void tally_free(void *pointer)
{
    struct tally *tally = pointer;
    g_free(tally->source);
    g_free(tally->target);
    g_free(tally->group);
    g_free(tally);
}

struct counters *counters_new(void)
{
    struct counters *counters = g_new0(struct counters, 1);
    counters->tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, tally_free);
    counters->tiers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return counters;
}

void counters_free(struct counters *counters)
{
    if (!counters)
        return;
    g_hash_table_unref(counters->tallies);
    g_hash_table_unref(counters->tiers);
    g_free(counters);
}

static struct slice label_of(struct slice topic)
{
    return topic.size == 0 || is_topic_name(topic) ? topic : slice_of("_invalid");
}

struct tally *counters_tally(struct counters *counters, struct slice source, struct slice group,
                             struct slice target)
{
    source = label_of(source);
    target = label_of(target);
    g_autofree char *key = g_strdup_printf("%.*s %.*s %.*s", SLICE_ARGS(source), SLICE_ARGS(target),
                                           SLICE_ARGS(group));
    struct tally *tally = g_hash_table_lookup(counters->tallies, key);
    if (!tally && g_hash_table_size(counters->tallies) >= COUNTERS_TALLIES_MAX) {
        source = group = target = slice_of("_other");
        g_free(key);
        key = g_strdup("_other _other _other");
        tally = g_hash_table_lookup(counters->tallies, key);
    }
    if (!tally) {
        tally = g_new(struct tally, 1);
        *tally =
            (struct tally){ slice_to_text(source), slice_to_text(group), slice_to_text(target) };
        g_hash_table_insert(counters->tallies, g_steal_pointer(&key), tally);
    }
    return tally;
}

struct tier_tally *counters_tier(struct counters *counters, const char *topic)
{
    struct tier_tally *tier = g_hash_table_lookup(counters->tiers, topic);
    if (!tier) {
        tier = g_new0(struct tier_tally, 1);
        g_hash_table_insert(counters->tiers, g_strdup(topic), tier);
    }
    return tier;
}

void tally_release(struct tally *tally, int64_t lateness_ms)
{
    size_t bucket = 0;
    while (bucket < LATENESS_BUCKETS - 1 && lateness_ms > lateness_bounds_ms[bucket])
        bucket++;
    tally->released++;
    tally->lateness[bucket]++;
    tally->lateness_sum_ms += MAX(lateness_ms, 0);
}
