#include "cli/run.h"

#include <malloc.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/command.h"
#include "http/server.h"
#include "io/loop.h"
#include "sys/client.h"
#include "sys/notify.h"

enum { CLOSE_DEADLINE_S = 5, REPLACE_DEADLINE_S = 40, REBUILDS_MAX = 3, TRIM_MS = 30000 };

struct process {
    struct config *config;
    const char *path;
    struct access access;
    bool is_stopping;
    struct task report, trim;
};

static struct node *current_node;

struct node *run_current_node(void)
{
    return current_node;
}

/* Tells systemd that the loop still turns, and how the service is. */
static void report(void *context)
{
    struct process *process = context;
    const char *reason = node_unready_reason(current_node);
    g_autofree char *state = g_strdup_printf(
        "WATCHDOG=1\nSTATUS=%s%s", reason ? "not ready: " : "ready", reason ? reason : "");
    notify_send(state);
    int64_t watchdog_ms = notify_watchdog_ms();
    if (watchdog_ms > 0)
        task_after(&process->report, MIN(watchdog_ms / 3, SECOND_MS));
}

/* Gives back the space that large records have left. */
static void trim(void *context)
{
    malloc_trim(0);
    task_after(&((struct process *)context)->trim, TRIM_MS);
}

static void on_stop(struct ev_loop *loop, ev_signal *watcher, int events)
{
    struct process *process = watcher->data;
    if (!process->is_stopping)
        log_info("stopping");
    process->is_stopping = true;
    notify_send("STOPPING=1");
    node_stop(current_node);
}

static void reload(struct process *process)
{
    struct error err;
    if (access_load(&process->access, process->config, &err) != 0)
        log_error("keeping the old tokens: %s", err.text);
    if (!process->path)
        return;

    struct config *fresh = config_load(process->path, environ, &err);
    if (!fresh) {
        log_error("keeping the old configuration: %s", err.text);
        return;
    }
    node_reload(current_node, fresh);
    config_free(fresh);
    log_info("reloaded the [target:NAME] sections; other changes need a restart");
}

static void on_reload(struct ev_loop *loop, ev_signal *watcher, int events)
{
    notify_reloading();
    reload(watcher->data);
    notify_send("READY=1");
}

/* librdkafka can wait for ever on a broker that is away. All that matters is done by then. */
static void exit_cleanly(int signal)
{
    _exit(EXIT_SUCCESS);
}

static void exit_failed(int signal)
{
    _exit(EXIT_FAILURE);
}

static enum instance_end serve(struct process *process, const struct endpoint *extra_routes)
{
    struct error err;
    struct node *node = current_node = node_open(process->config, &err);
    struct http *http = node ? http_open(node, &process->access, extra_routes, &err) : NULL;
    if (!http) {
        log_error("%s", err.text);
    } else if (node->instance.end == INSTANCE_RUNNING) {
        log_info("retryd %s listens on http://%s", RETRYD_VERSION, process->config->listen.text);
        /* Not /readyz: a machine must be able to boot while the broker is away. */
        notify_send("READY=1");
        task_soon(&process->report);
        task_soon(&process->trim);
        ev_run(EV_DEFAULT, 0);
        task_stop(&process->trim);
        task_stop(&process->report);
    }
    if (!node)
        return INSTANCE_FAILED;

    enum instance_end end = http ? node->instance.end : INSTANCE_FAILED;
    signal(SIGALRM,
           end == INSTANCE_STOPPED || end == INSTANCE_GAVE_UP ? exit_cleanly : exit_failed);
    alarm(end == INSTANCE_GAVE_UP   ? 1
          : end == INSTANCE_CORRUPT ? REPLACE_DEADLINE_S
                                    : CLOSE_DEADLINE_S);
    node_close(g_steal_pointer(&current_node));
    alarm(0);
    http_close(http);
    return end;
}

int run_service(struct config *config, const char *path, const struct endpoint *extra_routes)
{
    struct process process = { .config = config, .path = path };
    struct error err;
    if (access_load(&process.access, config, &err) != 0)
        return cli_fail(EXIT_USAGE, "%s", err.text);

    const char *shortfall = kafka_shortfall(config);
    if (shortfall)
        log_warn("%s, and this is %s", shortfall, kafka_version());

    /* Fresh pages cost a large record more than all else, so their space is used again. Left to
     * itself, malloc would keep that for each thread. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);

    task_init(&process.report, report, &process);
    task_init(&process.trim, trim, &process);
    signal(SIGPIPE, SIG_IGN);
    static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
    ev_signal signals[G_N_ELEMENTS(numbers)];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        ev_signal_init(&signals[i], numbers[i] == SIGHUP ? on_reload : on_stop, numbers[i]);
        signals[i].data = &process;
        ev_signal_start(EV_DEFAULT, &signals[i]);
    }

    /* A disk that spoils one new store after another must not be filled with them. */
    enum instance_end end = INSTANCE_CORRUPT;
    for (int rebuilds = 0; end == INSTANCE_CORRUPT && rebuilds < REBUILDS_MAX;) {
        int64_t started_ms = clock_steady_ms();
        end = process.is_stopping ? INSTANCE_STOPPED : serve(&process, extra_routes);
        rebuilds = clock_steady_ms() - started_ms < MINUTE_MS ? rebuilds + 1 : 0;
    }

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        ev_signal_stop(EV_DEFAULT, &signals[i]);
    access_clear(&process.access);
    return end == INSTANCE_STOPPED || end == INSTANCE_GAVE_UP ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    struct config *config =
        cli_load_config("Runs the service. SIGTERM stops it; SIGHUP reloads the [target:NAME] "
                        "sections and the tokens.",
                        argc, argv, &path);
    if (!config)
        return EXIT_USAGE;
    log_setup((enum log_level)config->log_level, (enum log_format)config->log_format);
    int status = run_service(config, path, NULL);
    config_free(config);
    return status;
}
