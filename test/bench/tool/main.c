#include <stdio.h>
#include <stdlib.h>

#include "tool.h"

void die(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    _Exit(1);
}

int main(int argc, char **argv)
{
    static struct work work = { .size = 1024, .partitions = 6, .delays = 1, .form = "plain" };
    const GOptionEntry flags[] = {
        { "brokers", 0, 0, G_OPTION_ARG_STRING, &work.brokers, "Bootstrap servers" },
        { "topic", 0, 0, G_OPTION_ARG_STRING, &work.topic, "The topic to write or read" },
        { "partitions", 0, 0, G_OPTION_ARG_INT64, &work.partitions, "How many it has" },
        { "first", 0, 0, G_OPTION_ARG_INT64, &work.first, "The first record's number" },
        { "count", 0, 0, G_OPTION_ARG_INT64, &work.count, "How many records" },
        { "size", 0, 0, G_OPTION_ARG_INT64, &work.size, "Bytes in a value" },
        { "form", 0, 0, G_OPTION_ARG_STRING, &work.form, "load: plain, wrapper or spring" },
        { "target", 0, 0, G_OPTION_ARG_STRING, &work.target, "load: where a wrapper returns" },
        { "rate", 0, 0, G_OPTION_ARG_INT64, &work.rate, "load: records a second, at most" },
        { "delay-ms", 0, 0, G_OPTION_ARG_INT64, &work.delay_ms, "load: each is due after this" },
        { "due-ms", 0, 0, G_OPTION_ARG_INT64, &work.due_ms, "load: or all are due at this time" },
        { "delays", 0, 0, G_OPTION_ARG_INT64, &work.delays, "load: mix this many, 1 ms apart" },
        { "live", 0, 0, G_OPTION_ARG_NONE, &work.is_live, "check: await records and time them" },
        { "skip", 0, 0, G_OPTION_ARG_INT64, &work.skip, "check: leave this many untimed" },
        { "path", 0, 0, G_OPTION_ARG_FILENAME, &work.path, "sqlite: a new database" },
        { 0 },
    };
    static const struct {
        const char *name;
        void (*run)(const struct work *work);
    } commands[] = {
        { "load", load },
        { "check", check },
        { "consume", bare_consume },
        { "sqlite", bare_sqlite },
    };

    GError *error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new("load|check|consume|sqlite");
    g_option_context_add_main_entries(context, flags, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        die("usage", error->message);
    if (work.size < (gint64)sizeof(struct stamp) || work.size > VALUE_MAX)
        die("usage", "--size must be 16 to 65536");
    if (work.skip < 0 || work.count <= work.skip || work.partitions < 1 || work.delays < 1)
        die("usage", "--count must exceed --skip, and --partitions and --delays must be positive");

    for (size_t i = 0; argc == 2 && i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(argv[1], commands[i].name)) {
            commands[i].run(&work);
            /* Closing a Kafka handle can take seconds, and nothing depends on it. */
            _Exit(fflush(stdout) != 0);
        }
    }
    die("usage", "name one command; --help lists them");
}
