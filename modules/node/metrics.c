/* The metrics, in Prometheus's text format. */
#include <inttypes.h>

#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "node/query.h"

static void add_family(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP retryd_%s %s\n# TYPE retryd_%s %s\n", name, help, name,
                           type);
}

static void add_single(GString *out, const char *name, double value, const char *help)
{
    add_family(out, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", help);
    g_string_append_printf(out, "retryd_%s %.15g\n", name, value);
}

static char *escape_label(const char *text)
{
    GString *value = g_string_new(text);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_replace(value, "\n", "\\n", 0);
    return g_string_free(value, FALSE);
}

static char *labels_of(const struct tally *tally)
{
    /* A topic's name has nothing to escape. */
    g_autofree char *group = escape_label(tally->group);
    return g_strdup_printf("topic=\"%s\",group=\"%s\",source=\"%s\"", tally->target, group,
                           tally->source);
}

static void add_lateness(GString *out, const struct tally *tally, const char *labels)
{
    static const char name[] = "retryd_release_lateness_seconds";
    int64_t count = 0;
    for (size_t i = 0; i < LATENESS_BUCKETS - 1; i++) {
        count += tally->lateness[i];
        g_string_append_printf(out, "%s_bucket{%s,le=\"%g\"} %" PRId64 "\n", name, labels,
                               (double)lateness_bounds_ms[i] / 1000, count);
    }
    g_string_append_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRId64 "\n", name, labels,
                           tally->released);
    g_string_append_printf(out, "%s_sum{%s} %.3f\n%s_count{%s} %" PRId64 "\n", name, labels,
                           (double)tally->lateness_sum_ms / 1000, name, labels, tally->released);
}

static void add_tallies(GString *out, const struct waiting_count *count,
                        const struct counters *counters)
{
    static const char *const families[][3] = {
        { "pending", "gauge", "Records that wait in the partitions of this instance." },
        { "overdue_seconds", "gauge", "How long ago the first waiting record was due." },
        { "received_total", "counter", "Records taken in from the retry and adopted topics." },
        { "released_total", "counter", "Redeliveries that the broker has acknowledged." },
        { "dead_total", "counter", "New dead letters. Every instance counts all of them." },
        { "release_lateness_seconds", "histogram", "From due time to acknowledgement." },
    };
    g_autoptr(GList) tallies = g_hash_table_get_values(counters->tallies);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        add_family(out, families[i][0], families[i][1], families[i][2]);
        for (const GList *item = tallies; item; item = item->next) {
            const struct tally *tally = item->data;
            const struct waiting waiting = waiting_count_of(count, tally);
            const double values[] = {
                (double)waiting.count,
                (double)(count->now_ms - MIN(waiting.next_due_ms, count->now_ms)) / 1000,
                (double)tally->received,
                (double)tally->released,
                (double)tally->dead,
            };
            g_autofree char *labels = labels_of(tally);
            if (i < G_N_ELEMENTS(values))
                g_string_append_printf(out, "retryd_%s{%s} %.15g\n", families[i][0], labels,
                                       values[i]);
            else
                add_lateness(out, tally, labels);
        }
    }
}

static void add_pauses(GString *out, const struct routes *routes)
{
    add_family(out, "target_paused", "gauge", "1 for each paused target that has had records.");
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < routes->all->len && g_hash_table_size(told) < COUNTERS_TALLIES_MAX; i++) {
        const struct route *route = routes->all->pdata[i];
        if (route->is_paused && g_hash_table_add(told, route->target))
            g_string_append_printf(out, "retryd_target_paused{topic=\"%s\"} 1\n",
                                   route->target->name);
    }
}

static void add_outages(GString *out, const struct outages *outages, int64_t now_ms)
{
    static const char *const families[][2] = {
        { "outage_waiting", "Records that wait for a dependency." },
        { "outage_seconds", "How long ago the first of them failed." },
        { "outage_patience_left_seconds", "Until the oldest of them spends attempts again." },
        { "outage_window", "How many may be on their way at once; 1 while retryd only probes." },
        { "outage_next_probe_seconds", "Until the next goes, or -1 if none can." },
        { "outage_recovered", "How many have got through since it began." },
        { "outage_recovered_per_second", "How fast they get through now." },
    };
    g_autoptr(GPtrArray) all = outages_by_age(outages);
    add_single(out, "outages", all->len, "Dependencies that records of a group wait for.");
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        add_family(out, families[i][0], "gauge", families[i][1]);
        for (guint o = 0; o < MIN(all->len, COUNTERS_TALLIES_MAX); o++) {
            const struct outage *outage = all->pdata[o];
            int64_t probe_ms = outage_next_probe_ms(outage, now_ms);
            const double values[] = { (double)outage_waiting(outage),
                                      (double)(now_ms - outage->since_ms) / 1000,
                                      (double)(outage->patience_ends_ms - now_ms) / 1000,
                                      outage->gate.window,
                                      probe_ms == NEVER ? -1 : (double)(probe_ms - now_ms) / 1000,
                                      (double)outage->recovered,
                                      outage->recovered_per_s };
            g_autofree char *group = escape_label(outage_name(outage)->group.data);
            g_autofree char *dependency = escape_label(outage_name(outage)->dependency.data);
            g_string_append_printf(out, "retryd_%s{group=\"%s\",dependency=\"%s\"} %.15g\n",
                                   families[i][0], group, dependency, values[i]);
        }
    }
}

static void add_blocked_keys(GString *out, const struct followers *followers, int64_t now_ms)
{
    g_autoptr(GArray) keys = followers_blocked_keys(followers, 0);
    int64_t since_ms = keys->len > 0 ? g_array_index(keys, struct blocked_key, 0).since_ms : now_ms;
    add_single(out, "blocked_keys", keys->len, "Keys that have records waiting behind them.");
    add_single(out, "blocked_longest_seconds", (double)MAX(now_ms - since_ms, 0) / 1000,
               "The longest that one of them has had no record finished.");
}

static void add_singles(GString *out, struct node *node)
{
    struct instance *instance = &node->instance;
    const struct retry *retry = node->retry;
    const struct dead_status dead = dead_letters_status(node->dead_letters);
    const GPtrArray *owned = query_partitions(node);
    const struct counters *counters = instance->counters;
    const struct db_usage usage = db_usage(instance->db);
    const struct {
        const char *name;
        int64_t value;
        const char *help;
    } singles[] = {
        { "dead_letters", dead.count, "Unresolved dead letters." },
        { "dead_letters_stuck", release_stuck_count(retry->release),
          "Dead letters that the broker refuses, and that stay waiting." },
        { "dead_letters_unindexed", dead.unindexed,
          "Records on the dead-letter topic that are not listed yet." },
        { "unread_records", intake_unread(retry->intake),
          "Records in the partitions of this instance that it has not read yet." },
        { "partitions_owned", owned ? owned->len : 0, "Partitions of this instance." },
        { "ready", !node_unready_reason(node), "1 when /readyz answers 200." },
        { "broker_reachable", !query_broker_is_away(node),
          "0 when the broker did not answer the last question." },
        { "topics_unsafe", topics_danger(instance->topics) != NULL,
          "1 while a topic has a setting that loses records, and that retryd may not mend." },
        { "intake_paused", retry->intake->has_failed || retry->intake->is_full,
          "1 while the store is full or failing." },
        { "store_used_bytes", usage.used_bytes, "What the store holds." },
        { "store_room_bytes", usage.room_bytes, "What max_size and the disk still allow." },
        { "skipped_total", counters->skipped, "Records read that were done with or cancelled." },
        { "receipts_unreadable_total", counters->unreadable_receipts,
          "Receipts that could not be read, and were passed over." },
        { "schedules_ended_total", counters->schedules_ended,
          "Scheduled records that a cancel or a later one of their id has ended." },
        { "followers_released_total", counters->followers_released,
          "Deliveries of records that waited behind a blocked key." },
        { "followers_out_of_turn_total", counters->followers_out_of_turn,
          "Those that the consumer handed back, since their turn had not come." },
        { "send_failures_total", counters->send_failures, "Sends that the broker did not take." },
        { "store_failures_total", counters->store_failures,
          "Failed reads and writes of the store." },
        { "commit_failures_total", counters->commit_failures, "Failed commits of checkpoints." },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(singles); i++)
        add_single(out, singles[i].name, (double)singles[i].value, singles[i].help);
    add_single(out, "loop_longest_stall_seconds", (double)loop_longest_stall_us() / 1e6,
               "The longest turn of the event loop since the start.");
    add_family(out, "build_info", "gauge", "The version.");
    g_string_append(out, "retryd_build_info{version=\"" RETRYD_VERSION "\"} 1\n");
}

/* Under the name that Prometheus's own client libraries give it. */
void query_metrics(struct node *node, const struct waiting_count *count, GString *out)
{
    add_tallies(out, count, node->instance.counters);
    add_pauses(out, node->retry->routes);
    add_outages(out, node->retry->outages, count->now_ms);
    add_blocked_keys(out, node->retry->followers, count->now_ms);
    add_singles(out, node);

    /* A failing store is when the metrics are needed most, so they go out regardless. */
    instance_check_store(&node->instance);
}
