#include "service/metrics.h"

#include <ev.h>

#include "base/clock.h"
#include "base/options.h"

const int64_t lateness_bounds_ms[] = { 2,    5,    10,    25,    50,     100,    250,
                                       1000, 5000, 15000, 60000, 600000, 3600000 };

/* Times each turn of the loop, from waking to going back to sleep. */
struct timed_metrics {
    struct metrics metrics;
    ev_check woke;
    ev_prepare sleeps;
    int64_t woke_us;
};

static void on_wake(struct ev_loop *loop, ev_check *watcher, int events)
{
    ((struct timed_metrics *)watcher->data)->woke_us = clock_steady_us();
}

static void on_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    struct timed_metrics *timed = watcher->data;
    if (timed->woke_us > 0)
        timed->metrics.longest_stall_us =
            MAX(timed->metrics.longest_stall_us, clock_steady_us() - timed->woke_us);
}

static void tally_free(void *pointer)
{
    struct tally *tally = pointer;
    g_free(tally->topic);
    g_free(tally->group);
    g_free(tally);
}

struct metrics *metrics_new(void)
{
    struct timed_metrics *timed = g_new0(struct timed_metrics, 1);
    timed->metrics.tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, tally_free);
    timed->metrics.tiers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ev_check_init(&timed->woke, on_wake);
    ev_prepare_init(&timed->sleeps, on_sleep);
    ev_set_priority(&timed->woke, EV_MAXPRI);
    timed->woke.data = timed->sleeps.data = timed;
    ev_check_start(EV_DEFAULT, &timed->woke);
    ev_prepare_start(EV_DEFAULT, &timed->sleeps);
    return &timed->metrics;
}

void metrics_free(struct metrics *metrics)
{
    struct timed_metrics *timed = (struct timed_metrics *)metrics;
    if (!metrics)
        return;
    ev_check_stop(EV_DEFAULT, &timed->woke);
    ev_prepare_stop(EV_DEFAULT, &timed->sleeps);
    g_hash_table_unref(metrics->tallies);
    g_hash_table_unref(metrics->tiers);
    g_free(timed);
}

struct tally *metrics_tally(struct metrics *metrics, struct slice topic, struct slice group)
{
    if (topic.size > 0 && !options_is_topic_name(topic))
        topic = slice_of("_invalid");
    g_autofree char *key = g_strdup_printf("%.*s %.*s", SLICE_ARGS(topic), SLICE_ARGS(group));
    struct tally *tally = g_hash_table_lookup(metrics->tallies, key);
    if (!tally && g_hash_table_size(metrics->tallies) >= METRICS_TALLIES_MAX) {
        topic = group = slice_of("_other");
        g_free(key);
        key = g_strdup("_other _other");
        tally = g_hash_table_lookup(metrics->tallies, key);
    }
    if (!tally) {
        tally = g_new0(struct tally, 1);
        tally->topic = slice_to_text(topic);
        tally->group = slice_to_text(group);
        g_hash_table_insert(metrics->tallies, g_steal_pointer(&key), tally);
    }
    return tally;
}

struct tier_tally *metrics_tier(struct metrics *metrics, const char *topic)
{
    struct tier_tally *tier = g_hash_table_lookup(metrics->tiers, topic);
    if (!tier) {
        tier = g_new0(struct tier_tally, 1);
        g_hash_table_insert(metrics->tiers, g_strdup(topic), tier);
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
