#include "demo/stage.h"

#include <ev.h>

#include <glib/gstdio.h>

#include "demo/consumers.h"
#include "io/admin.h"
#include "sys/mock.h"

static void put(GPtrArray *settings, const char *section, const char *key, const char *value,
                const char *origin)
{
    if (value)
        settings_put(settings, section, NULL, key, value, origin);
}

static char *prefixed(const char *prefix, const char *name)
{
    return prefix ? g_strconcat(prefix, "-", name, NULL) : g_strdup(name);
}

int stage_configure(struct demo *demo, const struct stage_flags *flags, struct error *err)
{
    demo->mock = flags->brokers ? NULL : mock_open(err);
    if (!flags->brokers && !demo->mock)
        return -1;
    demo->brokers = demo->mock ? mock_address(demo->mock) : flags->brokers;
    if (!*demo->brokers)
        return FAIL(err, "--brokers needs HOST:PORT; leave it out to use the built-in broker");

    /* A real cluster may have an "orders" and a retryd of its own, which must be left alone. */
    const char *prefix = flags->prefix || demo->mock ? flags->prefix : "retryd-demo";
    static const char *const groups[GROUP_COUNT] = { "billing", "shipping", "statements",
                                                     "ledger" };
    demo->orders_topic = prefixed(prefix, "orders");
    demo->accounts_topic = prefixed(prefix, "accounts");
    for (size_t i = 0; i < GROUP_COUNT; i++)
        demo->groups[i] = prefixed(prefix, groups[i]);

    GPtrArray *settings = settings_new();
    put(settings, "kafka", "bootstrap.servers", demo->brokers, "--brokers");
    put(settings, "retry", "prefix", prefix, "--prefix");
    put(settings, "http", "listen", flags->listen, "--listen");
    put(settings, "http", "token_file", flags->token_file, "--token-file");
    const char *const fixed[][3] = {
        { "kafka", "fetch.wait.max.ms", DEMO_FETCH_WAIT_MS },
        { "kafka", "session.timeout.ms", "10000" },
        { "retry", "create_topics", demo->mock ? "false" : "true" },
        { "retry", "partitions", "1" },
        /* The mock cannot trim, and drops old records by itself. */
        { "retry", "trim_after", demo->mock ? "365d" : "10s" },
        { "store", "max_size", "64MiB" },
        /* The service would warn of all that the mock cannot do. */
        { "log", "level", demo->mock ? "error" : "warn" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        put(settings, fixed[i][0], fixed[i][1], fixed[i][2], "demo");
    demo->config = config_from_settings(settings, err);
    if (demo->config && demo->mock)
        demo->config->admin_broker_id = MOCK_BROKER_ID;
    return demo->config ? 0 : -1;
}

static void on_created(void *err, const struct admin_answer *answer)
{
    error_format(err, "%s", answer->result == ADMIN_DONE ? "" : answer->problem);
    ev_break(EV_DEFAULT, EVBREAK_ONE);
}

/* The service and the client library create the other topics. */
static int create_real_topic(const struct demo *demo, const char *topic, struct error *err)
{
    struct admin *admin = admin_open(demo->config, err);
    if (!admin)
        return -1;
    static const char *const settings[] = { "retention.ms", "3600000", NULL };
    admin_create(admin, topic, 1, -1, settings, on_created, err);
    ev_run(EV_DEFAULT, 0);
    admin_close(admin);
    if (!*err->text)
        return 0;
    error_wrap(err, "cannot create the topic %s on %s", topic, demo->brokers);
    return -1;
}

int stage_create_topics(struct demo *demo, struct error *err)
{
    if (!demo->mock && create_real_topic(demo, demo->orders_topic, err) != 0)
        return -1;
    if (!demo->mock)
        return create_real_topic(demo, demo->accounts_topic, err);

    const struct config *config = demo->config;
    mock_create_topic(demo->mock, demo->orders_topic);
    mock_create_topic(demo->mock, demo->accounts_topic);
    for (enum department group = 0; group < GROUP_COUNT; group++) {
        g_autofree char *own =
            g_strdup_printf("%s.%s.retry", demo_source(demo, group), demo->groups[group]);
        mock_create_topic(demo->mock, own);
    }
    for (const char **name = config->own_topics; *name; name++)
        mock_create_topic(demo->mock, *name);
    return 0;
}

int stage_make_store(struct demo *demo, struct error *err)
{
    g_autoptr(GError) error = NULL;
    demo->folder = g_dir_make_tmp("retryd-demo-XXXXXX", &error);
    if (!demo->folder)
        return FAIL(err, "%s; set TMPDIR to a writable folder", error->message);
    g_free(demo->config->store_path);
    demo->config->store_path = g_build_filename(demo->folder, "retryd.db", NULL);
    return 0;
}

void stage_remove_store(struct demo *demo)
{
    g_autoptr(GDir) folder = demo->folder ? g_dir_open(demo->folder, 0, NULL) : NULL;
    if (!folder)
        return;
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(demo->folder, name, NULL);
        g_unlink(path);
    }
    g_rmdir(demo->folder);
}

void stage_clear(struct demo *demo)
{
    mock_close(demo->mock);
    config_free(demo->config);
    g_free(demo->folder);
    g_free(demo->orders_topic);
    g_free(demo->accounts_topic);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        g_free(demo->groups[i]);
}
