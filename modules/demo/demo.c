/* `retryd demo`: the real service, with a small shop around it.
 *
 *   traffic   produces orders, and the events of accounts
 *   orders    consumes the orders through the C client library, with and without Unavailable
 *   accounts  consumes the events, with and without order
 *   story     follows a few orders in the terminal
 *   controls  serves /api/v1/demo
 *   cleaner   discards the oldest dead letters */
#include <ev.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/run.h"
#include "demo/accounts.h"
#include "demo/cleaner.h"
#include "demo/consumers.h"
#include "demo/controls.h"
#include "demo/orders.h"
#include "demo/stage.h"
#include "demo/story.h"
#include "demo/traffic.h"
#include "node/query.h"
#include "store/dead.h"

enum { TICK_MS = 20, REPORT_MS = 5000, FIRST_FAILURE_PERCENT = 30, FIRST_TRAFFIC_PER_S = 10 };

static int64_t waiting_for(const struct waiting_count *count, const char *group)
{
    int64_t waiting = 0;
    GHashTableIter tallies;
    g_hash_table_iter_init(&tallies, count->by_tally);
    for (gpointer key; g_hash_table_iter_next(&tallies, &key, NULL);) {
        const struct tally *tally = key;
        if (strcmp(tally->group, group) == 0)
            waiting += waiting_count_of(count, tally).count;
    }
    return waiting;
}

static void report(void *context)
{
    struct demo *demo = context;
    struct node *node = run_current_node();
    struct instance *instance = &node->instance;
    if (instance->is_stopping)
        return;

    struct waiting_count count;
    query_count(node, &count, COUNT_HEADS);
    if (waiting_count_step(&count))
        story_tell_totals(demo->story, waiting_for(&count, demo->groups[GROUP_BILLING]),
                          dead_totals(instance->db).count);
    waiting_count_clear(&count);
    story_tell_outage(demo->story);
    cleaner_run(node);
    task_after(&demo->report, REPORT_MS);
}

static void tick(void *context)
{
    struct demo *demo = context;
    struct node *node = run_current_node();
    struct instance *instance = &node->instance;
    if (instance->is_stopping) {
        /* Now, since a broker that is away can make the process end without returning. */
        stage_remove_store(demo);
        return;
    }

    /* The loop runs, so the address is being served. */
    if (!demo->is_announced)
        story_introduce(demo->story);
    demo->is_announced = true;

    if (!demo->has_begun && consumers_are_ready(demo) && !node_unready_reason(node)) {
        demo->has_begun = true;
        task_after(&demo->report, REPORT_MS);
    }
    if (demo->has_begun)
        traffic_step(demo->traffic);

    struct error err;
    int more = consumers_step(demo, &err);
    if (more < 0) {
        log_error("%s", err.text);
        demo->has_failed = true;
        node_stop(node);
    }
    task_after(&demo->tick, more > 0 ? 0 : TICK_MS);
}

/* The terminal has closed. To the service this signal would only mean "reload". */
static void on_hangup(struct ev_loop *loop, ev_signal *watcher, int events)
{
    raise(SIGTERM);
}

static int perform(struct demo *demo)
{
    ev_signal hangup;
    ev_signal_init(&hangup, on_hangup, SIGHUP);
    ev_signal_start(EV_DEFAULT, &hangup);
    demo->story = story_new(demo);
    task_init(&demo->tick, tick, demo);
    task_init(&demo->report, report, demo);
    task_soon(&demo->tick);

    int status = run_service(demo->config, NULL, controls_routes(demo));

    stage_remove_store(demo);
    task_stop(&demo->report);
    task_stop(&demo->tick);
    story_free(demo->story);
    ev_signal_stop(EV_DEFAULT, &hangup);
    return demo->has_failed ? EXIT_FAILURE : status;
}

static int open_shop(struct demo *demo, struct error *err)
{
    if (stage_create_topics(demo, err) != 0 || orders_open(demo, err) != 0 ||
        accounts_open(demo, err) != 0)
        return -1;
    demo->traffic = traffic_open(demo, err);
    return demo->traffic ? stage_make_store(demo, err) : -1;
}

static int run(const struct stage_flags *flags)
{
    struct demo demo = {
        .trouble.failure_percent = FIRST_FAILURE_PERCENT,
        .traffic_per_s = FIRST_TRAFFIC_PER_S,
        .policy = &policy_tiered,
    };
    struct error err;
    int status = 0;
    if (stage_configure(&demo, flags, &err) != 0) {
        status = cli_fail(EXIT_USAGE, "%s", err.text);
    } else {
        log_setup((enum log_level)demo.config->log_level, LOG_FORMAT_TEXT);
        status =
            open_shop(&demo, &err) == 0 ? perform(&demo) : cli_fail(EXIT_FAILURE, "%s", err.text);
    }
    traffic_close(demo.traffic);
    consumers_close(&demo);
    g_free(demo.accounts);
    orders_free(demo.orders);
    stage_clear(&demo);
    return status;
}

int demo_main(int argc, char **argv)
{
    struct stage_flags given = { NULL };
    const GOptionEntry flags[] = {
        { "listen", 0, 0, G_OPTION_ARG_STRING, &given.listen,
          "The dashboard's address. Default: 127.0.0.1:8480", "HOST:PORT" },
        { "token-file", 0, 0, G_OPTION_ARG_FILENAME, &given.token_file,
          "As [http] token_file. Needed on any address but loopback", "FILE" },
        { "brokers", 0, 0, G_OPTION_ARG_STRING, &given.brokers,
          "A real Kafka cluster, in place of the built-in broker", "LIST" },
        { "prefix", 0, 0, G_OPTION_ARG_STRING, &given.prefix,
          "Starts the name of every topic and group. Default with --brokers: retryd-demo", "NAME" },
        { NULL },
    };
    int status = cli_parse(NULL,
                           "Runs the service with a producer and a failing consumer, in compressed "
                           "time, until interrupted.",
                           flags, &argc, &argv);
    if (status == 0)
        status = run(&given);
    g_free(given.listen);
    g_free(given.token_file);
    g_free(given.brokers);
    g_free(given.prefix);
    return status;
}
