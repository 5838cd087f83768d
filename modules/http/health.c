/* /healthz, /readyz and /metrics. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counters.h"
#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "http/server.h"
#include "retry/intake.h"
#include "retry/release.h"
#include "retry/survey.h"
#include "store/dead.h"

static void send_text(struct request *request, unsigned status, const char *text)
{
    request_send(request, status, "text/plain; charset=utf-8", slice_of(text), NULL);
}

static void get_health(struct request *request)
{
    send_text(request, MHD_HTTP_OK, "ok\n");
}

static void get_readiness(struct request *request)
{
    const char *reason = node_unready_reason(request->instance);
    g_autofree char *text = reason ? g_strdup_printf("not ready: %s\n", reason) : NULL;
    send_text(request, reason ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
              text ? text : "ready\n");
}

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

static char *labels_of(const struct tally *tally)
{
    /* A topic's name has nothing to escape. */
    g_autoptr(GString) group = g_string_new(tally->group);
    g_string_replace(group, "\\", "\\\\", 0);
    g_string_replace(group, "\"", "\\\"", 0);
    g_string_replace(group, "\n", "\\n", 0);
    return g_strdup_printf("topic=\"%s\",group=\"%s\"", tally->topic, group->str);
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

static void add_tallies(GString *out, const struct survey *survey, const struct counters *metrics)
{
    static const char *const families[][3] = {
        { "pending", "gauge", "Records that wait in the partitions of this instance." },
        { "overdue_seconds", "gauge", "How long ago the first waiting record was due." },
        { "received_total", "counter", "Records taken in from the retry and adopted topics." },
        { "released_total", "counter", "Redeliveries that the broker has acknowledged." },
        { "dead_total", "counter", "New dead letters. Every instance counts all of them." },
        { "release_lateness_seconds", "histogram", "From due time to acknowledgement." },
    };
    g_autoptr(GList) tallies = g_hash_table_get_values(metrics->tallies);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        add_family(out, families[i][0], families[i][1], families[i][2]);
        for (const GList *item = tallies; item; item = item->next) {
            const struct tally *tally = item->data;
            const struct holding holding = survey_holding(survey, tally);
            const double values[] = {
                (double)holding.waiting,
                (double)(survey->now_ms - MIN(holding.next_due_ms, survey->now_ms)) / 1000,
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

static void add_pauses(GString *out, const struct targets *targets)
{
    add_family(out, "target_paused", "gauge", "1 for each paused target that has had records.");
    for (guint i = 0, count = 0; i < targets->all->len && count < COUNTERS_TALLIES_MAX; i++) {
        const struct target *target = targets->all->pdata[i];
        count += target->is_paused;
        if (target->is_paused)
            g_string_append_printf(out, "retryd_target_paused{topic=\"%s\"} 1\n", target->name);
    }
}

static void add_singles(GString *out, struct instance *instance)
{
    const struct counters *metrics = instance->counters;
    const struct db_usage usage = db_usage(instance->db);
    const struct {
        const char *name;
        int64_t value;
        const char *help;
    } singles[] = {
        { "dead_letters", dead_letters_status(instance->dead_letters).count,
          "Unresolved dead letters." },
        { "dead_letters_stuck", release_stuck_count(instance->release),
          "Dead letters that the broker refuses, and that stay waiting." },
        { "dead_letters_unindexed", dead_letters_status(instance->dead_letters).unindexed,
          "Records on the dead-letter topic that are not listed yet." },
        { "unread_records", group_unread(instance->group, NULL),
          "Records in the partitions of this instance that it has not read yet." },
        { "partitions_owned", group_owned(instance->group)->len, "Partitions of this instance." },
        { "ready", !node_unready_reason(instance), "1 when /readyz answers 200." },
        { "broker_reachable", !topics_broker_is_away(instance->topics),
          "0 when the broker did not answer the last question." },
        { "topics_unsafe", topics_danger(instance->topics) != NULL,
          "1 while a topic has a setting that loses records, and that retryd may not mend." },
        { "intake_paused", intake_pause_reason(instance->intake) != NULL,
          "1 while the store is full or failing." },
        { "store_used_bytes", usage.used_bytes, "What the store holds." },
        { "store_room_bytes", usage.room_bytes, "What max_size and the disk still allow." },
        { "skipped_total", metrics->skipped, "Records read that were done with or cancelled." },
        { "send_failures_total", metrics->send_failures, "Sends that the broker did not take." },
        { "store_failures_total", metrics->store_failures,
          "Failed reads and writes of the store." },
        { "commit_failures_total", metrics->commit_failures, "Failed commits of checkpoints." },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(singles); i++)
        add_single(out, singles[i].name, (double)singles[i].value, singles[i].help);
    add_single(out, "loop_longest_stall_seconds", (double)loop_longest_stall_us() / 1e6,
               "The longest turn of the event loop since the start.");
    add_family(out, "build_info", "gauge", "The version.");
    g_string_append(out, "retryd_build_info{version=\"" RETRYD_VERSION "\"} 1\n");
}

/* Under the name that Prometheus's own client libraries give it. */
static void add_memory(GString *out)
{
    g_autofree char *statm = NULL;
    if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
        return;
    int64_t pages = g_ascii_strtoll(statm + strcspn(statm, " "), NULL, 10);
    g_string_append_printf(out,
                           "# HELP process_resident_memory_bytes Resident memory.\n"
                           "# TYPE process_resident_memory_bytes gauge\n"
                           "process_resident_memory_bytes %" PRId64 "\n",
                           pages * sysconf(_SC_PAGESIZE));
}

static void step_metrics(struct request *request)
{
    struct instance *instance = request->instance;
    if (!survey_step(request->state, instance)) {
        request_step(request, step_metrics);
        return;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    add_tallies(out, request->state, instance->counters);
    add_pauses(out, instance->targets);
    add_singles(out, instance);
    add_memory(out);

    /* A failing store is when the metrics are needed most, so they go out regardless. */
    instance_check_store(instance);
    request_send(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                 slice_of_string(out), NULL);
}

static void get_metrics(struct request *request)
{
    survey_init(request_keep(request, sizeof(struct survey), survey_clear),
                instance_now_ms(request->instance), SURVEY_HEADS);
    request_step(request, step_metrics);
}

const struct route health_routes[] = {
    { "GET", "/healthz", ROLE_NONE, get_health },
    { "GET", "/readyz", ROLE_NONE, get_readiness },
    { "GET", "/metrics", ROLE_NONE, get_metrics },
    { NULL },
};
