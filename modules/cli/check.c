#include "cli/command.h"
#include "sys/client.h"

/* What is valid, but may not be what was meant. */
static void print_notes(const struct config *config)
{
    for (guint i = 0; i < config->settings->len; i++) {
        const struct setting *setting = config->settings->pdata[i];
        const char *value = setting->value;
        if (settings_is_secret(setting->key) &&
            (strstr(value, " ;") || strstr(value, " #") || *value == '"' || *value == '\''))
            cli_fail(0, "%s: note: %s is taken exactly as it stands, with any quotes or comment",
                     setting->origin, setting->key);
    }
    const char *shortfall = kafka_shortfall(config);
    if (shortfall)
        cli_fail(0, "note: %s, and this is %s", shortfall, kafka_version());
}

int check_main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    struct config *config = cli_load_config(
        "Validates the configuration offline, and prints the settings in effect, secrets masked.",
        argc, argv, &path);
    if (!config)
        return EXIT_USAGE;
    config_print(config, stdout);
    print_notes(config);
    config_free(config);
    return EXIT_SUCCESS;
}
