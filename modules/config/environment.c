#include "config/environment.h"

#include "config/options.h"

/* The section that a variable's NAME stands for: one in the file that reads the same, or else a
 * new one. A variable cannot hold the dots, dashes and capitals that a topic's name may have. */
static char *section_name(const GPtrArray *settings, const char *section, const char *spelled)
{
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = settings->pdata[i];
        if (!setting->name || !g_str_equal(setting->section, section))
            continue;
        g_autofree char *plain = g_strdelimit(g_ascii_strdown(setting->name, -1), ".-", '_');
        if (g_str_equal(plain, spelled))
            return g_strdup(setting->name);
    }
    return g_strdup(spelled);
}

static void apply_named(GPtrArray *settings, const char *section, const char *rest,
                        const char *value, const char *variable)
{
    const char *key = strrchr(rest, '_');
    for (const struct option *option = options; option->section; option++) {
        g_autofree char *suffix = g_strconcat("_", option->key, NULL);
        if (g_str_equal(option->section, section) && g_str_has_suffix(rest, suffix))
            key = rest + strlen(rest) - strlen(suffix);
    }
    g_autofree char *spelled = key ? g_strndup(rest, (gsize)(key - rest)) : NULL;
    g_autofree char *name = spelled ? section_name(settings, section, spelled) : NULL;
    settings_put(settings, section, name, key ? key + 1 : rest, value, variable);
}

/* Cuts "section_key" after its section, whose own name may have an underscore. */
static char **split_section(const char *lower)
{
    for (const struct option *option = options; option->section; option++) {
        size_t size = strlen(option->section);
        if (g_str_has_prefix(lower, option->section) && lower[size] == '_')
            return g_strdupv((char *[]){ (char *)option->section, (char *)lower + size + 1, NULL });
    }
    return g_strsplit(lower, "_", 2);
}

static bool is_section(const char *section)
{
    const struct option *option = options;
    while (option->section && !g_str_equal(option->section, section))
        option++;
    return option->section != NULL;
}

/* What Kubernetes sets for a service named retryd-kafka, retryd-http and the like. */
static bool is_service_link(const char *key)
{
    return g_regex_match_simple("^(port|service_host|service_port)(_|$)", key, G_REGEX_RAW, 0);
}

/* A secret keeps its spaces, but not the line ending that a file or an editor left on it. */
static char *trim_value(const char *key, char *value)
{
    if (!settings_is_secret(key))
        return g_strstrip(value);
    for (size_t size = strlen(value); size > 0 && strchr("\r\n", value[size - 1]); size--)
        value[size - 1] = '\0';
    return value;
}

void environment_apply(GPtrArray *settings, char **environment)
{
    for (; environment && *environment; environment++) {
        g_auto(GStrv) pair = g_strsplit(*environment, "=", 2);
        if (!pair[0] || !pair[1] || !g_str_has_prefix(pair[0], "RETRYD_"))
            continue;
        g_autofree char *lower = g_ascii_strdown(pair[0] + strlen("RETRYD_"), -1);
        g_auto(GStrv) parts = split_section(lower);
        if (!parts[0] || !parts[1] || is_service_link(parts[1]))
            continue;

        const char *section = parts[0];
        const char *value = trim_value(parts[1], pair[1]);
        if (g_str_equal(section, "kafka"))
            settings_put(settings, section, NULL, g_strdelimit(parts[1], "_", '.'), value, pair[0]);
        else if (g_str_equal(section, "target") || g_str_equal(section, "adopt"))
            apply_named(settings, section, parts[1], value, pair[0]);
        else if (is_section(section))
            settings_put(settings, section, NULL, parts[1], value, pair[0]);
    }
}
