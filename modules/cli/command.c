#include "cli/command.h"

#include <locale.h>
#include <unistd.h>

#include "http/access.h"
#include "sys/trial.h"

int cli_fail(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    fprintf(stderr, "retryd: %s\n", message);
    return status;
}

int cli_parse(const char *operands, const char *summary, const GOptionEntry *flags, int *argc,
              char ***argv)
{
    /* GLib reads arguments and prints help in the locale's encoding; retryd's text is UTF-8. */
    setlocale(LC_CTYPE, "C.UTF-8");
    g_autofree char *name = g_strconcat("retryd ", (*argv)[0], NULL);
    g_set_prgname(name);

    g_autoptr(GOptionContext) context = g_option_context_new(operands);
    g_autoptr(GError) error = NULL;
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, flags, NULL);
    if (!g_option_context_parse(context, argc, argv, &error))
        return cli_fail(EXIT_USAGE, "%s; see %s --help", error->message, name);
    if (!operands && *argc > 1)
        return cli_fail(EXIT_USAGE, "did not expect \"%s\"; see %s --help", (*argv)[1], name);
    return 0;
}

struct config *cli_read_config(const char *path)
{
    struct error err;
    struct config *config = config_load(path, environ, &err);
    struct access access = { 0 };
    bool is_sound =
        config && kafka_check_config(config, &err) == 0 && access_load(&access, config, &err) == 0;
    access_clear(&access);
    if (is_sound)
        return config;
    cli_fail(EXIT_USAGE, "%s", err.text);
    config_free(config);
    return NULL;
}

struct config *cli_load_config(const char *summary, int argc, char **argv, char **path)
{
    const GOptionEntry flags[] = { CLI_CONFIG_FLAG(path), { NULL } };
    return cli_parse(NULL, summary, flags, &argc, &argv) == 0 ? cli_read_config(*path) : NULL;
}
