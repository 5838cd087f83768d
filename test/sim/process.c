#include "process.h"

#include "disk.h"
#include "engine.h"
#include "history.h"
#include "names.h"
#include "timeline.h"

static struct process {
    bool should_run;
    struct timer restart, kill;
} processes[HOSTS_MAX];

static struct {
    const char *partitions, *sweep_interval, *trim_after;
} choices;

static GPtrArray *make_settings(void)
{
    const char *const rows[][3] = {
        { "kafka", "bootstrap.servers", "simulated" },
        { "kafka", "session.timeout.ms", keep_text("%d", SESSION_MS) },
        { "retry", "topics", FIRST_TIER ", " SECOND_TIER },
        { "retry", "partitions", choices.partitions },
        { "retry", "sweep_interval", choices.sweep_interval },
        { "retry", "trim_after", choices.trim_after },
        { "store", "path", STORE_PATH },
        { "store", "max_size", world.has_small_stores ? "4MiB" : "1GiB" },
    };
    GPtrArray *settings = settings_new();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        settings_put(settings, rows[i][0], NULL, rows[i][1], rows[i][2], "sim");
    if (world.has_rate)
        settings_put(settings, "target", target_names[NARROW], "rate", "5/s", "sim");
    return settings;
}

static void close_engine(struct host *host)
{
    struct host *caller = world.host;
    world.host = host;
    engine_close(g_steal_pointer(&host->engine));
    world.host = caller;
    timer_stop(&processes[host->index].kill);
    host->fuse = 0;

    /* Its memory is freed, so the timeline cannot go on. */
    INVARIANT(timeline_count(host) == 0);
}

static void after_turn(struct host *host)
{
    struct process *process = &processes[host->index];
    if (!host->engine || (!host->is_dead && !host->has_broken))
        return;
    enum engine_end end = engine_end(host->engine);
    if (host->is_dead)
        TELL("%s dies", host->name);
    else if (end == ENGINE_CORRUPT && !disk_of(host)->may_be_corrupt)
        blame("failed", "%s calls a sound store corrupt", host->name);
    else if (end == ENGINE_FAILED || (end != ENGINE_CORRUPT && process->should_run))
        blame("failed", "%s exits by itself", host->name);
    else if (end == ENGINE_GAVE_UP && world.is_gentle)
        blame("failed", "%s runs out of time to stop, although the brokers answer", host->name);
    else
        TELL("%s %s", host->name, end == ENGINE_CORRUPT ? "opens again" : "has stopped");
    close_engine(host);
    if (process->should_run)
        timer_set(&process->restart, MS(1));
}

static void open_engine(void *context)
{
    struct host *host = context;
    TELL("%s starts", host->name);
    host->is_dead = host->has_broken = false;
    host->started_us = world.now_us;
    struct error err;
    world.host = host;
    host->engine = engine_open(make_settings(), &err);
    world.host = NULL;
    if (host->engine) {
        host->has_broken = engine_end(host->engine) != ENGINE_RUNS;
        after_turn(host);
    } else if (disk_of(host)->state == DISK_WORKS) {
        blame("failed", "%s does not start: %s", host->name, err.text);
    } else {
        timer_set(&processes[host->index].restart, MS(1000));
    }
}

void process_start(struct host *host)
{
    INVARIANT(!host->engine);
    processes[host->index].should_run = true;
    timer_set(&processes[host->index].restart, 0);
}

static bool let_go(struct host *host)
{
    processes[host->index].should_run = false;
    timer_stop(&processes[host->index].restart);
    return host->engine != NULL;
}

static void stop_engine(void *context)
{
    engine_stop(world.host->engine);
}

void process_stop(struct host *host)
{
    if (let_go(host))
        process_call(host, stop_engine, NULL);
}

static void die(void *context)
{
    struct host *host = context;
    host->is_dead = true;
    after_turn(host);
}

void process_kill(struct host *host)
{
    if (!let_go(host))
        return;
    host->fuse = (int)between(1, 20);
    timer_set(&processes[host->index].kill, one_in(4) ? 0 : MS(500));
}

void process_discard(struct host *host)
{
    if (let_go(host))
        die(host);
}

bool process_call(struct host *host, void (*run)(void *context), void *context)
{
    if (!host->engine || host->frozen_until_us > world.now_us)
        return false;
    world.host = host;
    run(context);
    world.host = NULL;
    after_turn(host);
    return true;
}

void processes_begin(void)
{
    choices.partitions = keep_text("%" PRId64, between(1, 3));
    choices.sweep_interval = one_in(3) ? "1s" : one_in(2) ? "3s" : "10s";
    choices.trim_after = one_in(2) ? "1h" : one_in(2) ? "3s" : "0s";
    EACH (host) {
        host->after_turn = after_turn;
        processes[host->index] =
            (struct process){ .restart = { open_engine, host }, .kill = { die, host } };
    }
}
