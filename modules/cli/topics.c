#include "base/json.h"
#include "cli/command.h"
#include "cluster/topic_settings.h"

static void print_topic(const struct config *config, const char *name, bool as_json)
{
    int partitions = topic_partitions(config, name);
    g_auto(GStrv) settings = topic_settings(config, name);
    if (!as_json) {
        g_autofree char *command =
            topic_creation_command(config, name, partitions, (const char **)settings);
        puts(command);
        return;
    }

    json_t *object = json_object();
    for (char **pair = settings; *pair; pair += 2)
        json_object_set_new(object, pair[0], json_string(pair[1]));
    json_auto_t *topic =
        json_pack("{s:s, s:i, s:o}", "name", name, "partitions", partitions, "config", object);
    json_dumpf(topic, stdout, JSON_COMPACT);
    putchar('\n');
}

int topics_main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    gboolean as_json = FALSE;
    const GOptionEntry flags[] = {
        CLI_CONFIG_FLAG(&path),
        { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "One JSON object a topic" },
        { NULL },
    };
    if (cli_parse(NULL, "Prints the commands that create retryd's topics. Contacts no broker.",
                  flags, &argc, &argv) != 0)
        return EXIT_USAGE;
    struct config *config = cli_read_config(path);
    if (!config)
        return EXIT_USAGE;

    if (!as_json)
        puts("# With three brokers or more, add --replication-factor 3 --config "
             "min.insync.replicas=2");
    for (const char **name = config->own_topics; *name; name++)
        print_topic(config, *name, as_json);
    config_free(config);
    return EXIT_SUCCESS;
}
