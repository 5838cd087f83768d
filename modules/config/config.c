#include "config/config.h"

#include <fnmatch.h>

#include "config/environment.h"
#include "config/options.h"

#define DEFAULT_ORIGIN "default"

enum { NAMED_SECTIONS_MAX = 1000 };

static bool takes_name(const char *section)
{
    return g_str_equal(section, "target") || g_str_equal(section, "adopt");
}

/* Frees what the options own in one section's struct; NULL stands for struct config. */
static void clear_fields(void *fields, const char *section)
{
    for (const struct option *option = options; option->section; option++) {
        bool here = section ? g_str_equal(option->section, section) : !takes_name(option->section);
        if (here && option->type->clear)
            option->type->clear((char *)fields + option->offset);
    }
}

static void target_free(void *target)
{
    clear_fields(target, "target");
    g_free(((struct target_config *)target)->name);
    g_free(target);
}

static void adoption_free(void *adoption)
{
    clear_fields(adoption, "adopt");
    g_free(((struct adopt_config *)adoption)->name);
    g_free(adoption);
}

/* The struct of a named section, made on first use. Both kinds begin with their name. */
static void *named_fields(struct config *config, const struct setting *setting)
{
    bool is_target = g_str_equal(setting->section, "target");
    GPtrArray *all = is_target ? config->targets : config->adoptions;
    for (guint i = 0; i < all->len; i++) {
        if (g_str_equal(*(char **)all->pdata[i], setting->name))
            return all->pdata[i];
    }
    if (all->len == NAMED_SECTIONS_MAX)
        return NULL;

    void *fields = is_target ? g_malloc0(sizeof(struct target_config))
                             : g_malloc0(sizeof(struct adopt_config));
    *(char **)fields = g_strdup(setting->name);
    if (is_target)
        ((struct target_config *)fields)->allow_compacted = -1;
    g_ptr_array_add(all, fields);
    return fields;
}

static int explain_unknown(const struct setting *setting, struct error *err)
{
    if (g_str_equal(setting->key, "due_timer"))
        return FAIL(err, "is gone, since every record leaves at its due time; delete it");

    g_autoptr(GString) keys = g_string_new(NULL);
    const char *home = NULL;
    for (const struct option *option = options; option->section; option++) {
        if (g_str_equal(option->section, setting->section))
            g_string_append_printf(keys, "%s%s", keys->len ? ", " : "", option->key);
        else if (!home && g_str_equal(option->key, setting->key))
            home = option->section;
    }
    if (keys->len == 0)
        return FAIL(err, "no such section; use [kafka], [retry], [store], [http], [log], "
                         "[schema_registry], [target:NAME] or [adopt:NAME]");
    if (home || strchr(setting->key, '.'))
        return FAIL(err, "no such key here; move it to [%s]", home ? home : "kafka");
    return FAIL(err, "no such key; this section has %s", keys->str);
}

/* What a shell, a template or Kubernetes was meant to fill in. A secret may hold anything, so there
 * only the whole of it counts. Event Hubs' user name is $ConnectionString. */
static bool is_placeholder(const struct setting *setting)
{
    const char *pattern = settings_is_secret(setting->key)
                              ? "^[\"']?(\\$\\{[A-Za-z_][\\w.:/"
                                "-]*\\}|\\$\\([A-Z_][A-Z_\\d]*\\)|\\{\\{ ?[\\w.]+ ?\\}\\})[\"']?$"
                              : "\\$[{(]|\\{\\{|(?<!\\w)\\$[A-Z_][A-Z_\\d]+\\b|%[A-Z_]{3,}%";
    return strpbrk(setting->value, "${%") &&
           g_regex_match_simple(pattern, setting->value, G_REGEX_RAW, 0);
}

static int explain_placeholder(const struct setting *setting, struct error *err)
{
    g_autofree char *path =
        g_strjoin("_", "RETRYD", setting->section, setting->name ? setting->name : setting->key,
                  setting->name ? setting->key : NULL, NULL);
    g_autofree char *variable = g_strdelimit(g_ascii_strup(path, -1), ".-", '_');
    return FAIL(err,
                "has a variable that nothing has filled in, and retryd expands none; put the value "
                "itself in the file or in %s",
                variable);
}

static int apply(struct config *config, const struct setting *setting, struct error *err)
{
    bool is_kafka = g_str_equal(setting->section, "kafka");
    const struct option *option = options;
    while (option->section && !(g_str_equal(option->section, setting->section) &&
                                g_str_equal(option->key, setting->key)))
        option++;
    if (!option->section && !is_kafka)
        return explain_unknown(setting, err);

    bool named = takes_name(setting->section);
    if (named && (!setting->name || !*setting->name || strpbrk(setting->name, " \t,\"'") ||
                  !g_str_is_ascii(setting->name)))
        return FAIL(err, "the section needs one name in ASCII, as in [%s:orders]",
                    setting->section);
    if (!named && setting->name)
        return FAIL(err, "the section takes no name; write [%s]", setting->section);
    if (is_placeholder(setting))
        return explain_placeholder(setting, err);
    if (is_kafka)
        return 0;

    char *fields = named ? named_fields(config, setting) : config;
    if (!fields)
        return FAIL(err, "more than %d such sections; a glob can stand for many",
                    NAMED_SECTIONS_MAX);
    return option->type->parse(option, setting->value, fields + option->offset, err);
}

static void add_default(GPtrArray *settings, const char *section, const char *key, const char *text)
{
    if (settings_find(settings, section, NULL, key))
        return;
    const struct setting *prefix = settings_find(settings, "retry", NULL, "prefix");
    g_autoptr(GString) value = g_string_new(text);
    g_string_replace(value, "PREFIX", prefix ? prefix->value : "", 0);
    settings_put(settings, section, NULL, key, value->str, DEFAULT_ORIGIN);
}

static int blame(const struct config *config, const char *section, const char *name,
                 const char *key, struct error *err)
{
    return settings_blame(settings_find(config->settings, section, name, key), err);
}

static int blame_section(const struct config *config, const char *section, const char *name,
                         struct error *err)
{
    const struct option *option = options;
    while (!settings_find(config->settings, section, name, option->key))
        option++;
    return blame(config, section, name, option->key, err);
}

static int gather_headers(const struct config *config, struct adopt_config *adoption,
                          struct error *err)
{
    const char *const names[] = { adoption->topic_header, adoption->partition_header,
                                  adoption->offset_header, adoption->group_header,
                                  adoption->error_header };
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i])
            adoption->named_headers[count++] = names[i];
    }
    if (count == 0 || adoption->topic_header)
        return 0;
    error_format(err, "a section that names headers needs topic_header too");
    return blame_section(config, "adopt", adoption->name, err);
}

static int check_delays(const struct config *config, const struct delays *delays,
                        const char *section, const char *name, struct error *err)
{
    for (size_t i = 0; i < delays->count; i++) {
        if (delays->ms[i] <= (uint64_t)config->max_delay_ms)
            continue;
        g_autofree char *delay = units_format_duration((int64_t)delays->ms[i]);
        const struct setting *list = settings_find(config->settings, section, name, "delays");
        error_format(err, "%s in delays is longer than max_delay; change one of them", delay);
        return g_str_equal(list->origin, DEFAULT_ORIGIN)
                   ? blame(config, "retry", NULL, "max_delay", err)
                   : settings_blame(list, err);
    }
    return 0;
}

/* Each topic has one role. `seen` gathers those that have theirs. */
static int claim_topics(const struct config *config, GHashTable *seen, const char *section,
                        const char *name, const char *key, struct error *err)
{
    const struct setting *setting = settings_find(config->settings, section, name, key);
    if (!setting) {
        error_format(err, "the section needs topics = the dead-letter topics to read");
        return blame_section(config, section, name, err);
    }

    g_auto(GStrv) topics = units_split_list(setting->value);
    for (char **topic = topics; *topic; topic++) {
        const struct setting *other = g_hash_table_lookup(seen, *topic);
        if (other) {
            error_format(err, "%s is named twice among retryd's topics; give each one role",
                         *topic);
            return settings_blame(g_str_equal(setting->origin, DEFAULT_ORIGIN) ? other : setting,
                                  err);
        }
        g_hash_table_insert(seen, g_strdup(*topic), (void *)setting);
    }
    return 0;
}

static bool has_role(const struct config *config, const char *name)
{
    return config_is_source(config, name) || g_str_equal(name, config->dead_letter_topic);
}

static const char **list_sources(const struct config *config)
{
    GPtrArray *sources = g_ptr_array_new();
    for (guint i = 0; i <= config->adoptions->len; i++) {
        const struct adopt_config *adoption = i > 0 ? config->adoptions->pdata[i - 1] : NULL;
        for (char **topic = adoption ? adoption->topics : config->topics; *topic; topic++)
            g_ptr_array_add(sources, *topic);
    }
    g_ptr_array_add(sources, NULL);
    return (const char **)g_ptr_array_free(sources, FALSE);
}

static int name_own_topics(struct config *config, struct error *err)
{
    INVARIANT(config->topics && config->dead_letter_topic);
    config->sources = list_sources(config);
    config->progress_topic = g_strconcat(config->state_topic, "-progress", NULL);
    config->fleet_topic = g_strconcat(config->state_topic, "-fleet", NULL);
    const char *const others[] = { config->dead_letter_topic, config->state_topic,
                                   config->progress_topic, config->fleet_topic, NULL };
    size_t count = g_strv_length(config->topics);
    config->own_topics = g_new(const char *, count + G_N_ELEMENTS(others));
    for (size_t i = 0; i < count; i++)
        config->own_topics[i] = config->topics[i];
    memcpy(config->own_topics + count, others, sizeof others);

    const char *name =
        has_role(config, config->fleet_topic) ? config->fleet_topic : config->progress_topic;
    if (!is_topic_name(slice_of(config->progress_topic)))
        error_format(err, "is too long to name a topic that ends in -progress after it");
    else if (has_role(config, name))
        error_format(err, "%s is named twice among retryd's topics; give each one role", name);
    else
        return 0;
    return blame(config, "retry", NULL, "state_topic", err);
}

/* librdkafka would take anything for a host's name, and wait for it to resolve. */
static int check_servers(GPtrArray *settings, struct error *err)
{
    const struct setting *servers = settings_find(settings, "kafka", NULL, "bootstrap.servers");
    if (!servers)
        return FAIL(err,
                    "[kafka] bootstrap.servers is required: add bootstrap.servers = HOST:PORT, "
                    "or set RETRYD_KAFKA_BOOTSTRAP_SERVERS");

    g_auto(GStrv) items = units_split_list(servers->value);
    g_autofree char *list = g_strjoinv(",", items);
    if (!*list)
        error_format(err, "is required; give HOST:PORT");
    else if (!g_regex_match_simple("^(((sasl_)?(plaintext|ssl)://)?[\\w.:%\\[\\]-]++([, ]++|$))++$",
                                   list, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        error_format(err, "give each broker as HOST:PORT, with commas between them");
    else {
        settings_put(settings, "kafka", NULL, servers->key, list, servers->origin);
        return 0;
    }
    return settings_blame(servers, err);
}

static int check_registry(const struct config *config, struct error *err)
{
    const struct registry_config *registry = &config->registry;
    const char *key = NULL;
    if (!registry->username != !registry->password) {
        error_format(err, "username and password go together");
        key = registry->username ? "username" : "password";
    } else if (registry->key_file && !registry->certificate_file) {
        error_format(err, "needs certificate_file too");
        key = "key_file";
    }
    return key ? blame(config, "schema_registry", NULL, key, err) : 0;
}

/* The rules that span several keys. */
static int check_whole(const struct config *config, struct error *err)
{
    if (check_servers(config->settings, err) != 0 || check_registry(config, err) != 0)
        return -1;
    if (!*config->group_id) {
        error_format(err, "needs a value; remove the line to get the default");
        return blame(config, "kafka", NULL, "group.id", err);
    }

    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (claim_topics(config, seen, "retry", NULL, "topics", err) != 0 ||
        claim_topics(config, seen, "retry", NULL, "dead_letter_topic", err) != 0 ||
        claim_topics(config, seen, "retry", NULL, "state_topic", err) != 0 ||
        check_delays(config, &config->delays, "retry", NULL, err) != 0)
        return -1;
    for (guint i = 0; i < config->adoptions->len; i++) {
        struct adopt_config *adoption = config->adoptions->pdata[i];
        if (claim_topics(config, seen, "adopt", adoption->name, "topics", err) != 0 ||
            gather_headers(config, adoption, err) != 0 ||
            check_delays(config, &adoption->delays, "adopt", adoption->name, err) != 0)
            return -1;
    }

    if (config->store_max_bytes < 4 * config->max_record_bytes) {
        error_format(err, "must be at least four times [retry] max_record_size");
        return blame(config, "store", NULL, "max_size", err);
    }
    if (config->proxies && !config->token_file) {
        error_format(err, "needs [http] token_file, which says what its users may do");
        return blame(config, "http", NULL, "proxy", err);
    }
    if (!config->listen.is_loopback && !config->token_file) {
        error_format(err, "%s is open to other machines, so it needs [http] token_file",
                     config->listen.text);
        return blame(config, "http", NULL, "listen", err);
    }
    return 0;
}

static int fill(struct config *config, struct error *err)
{
    for (const struct option *option = options; option->section; option++) {
        if (option->default_text)
            add_default(config->settings, option->section, option->key, option->default_text);
    }
    add_default(config->settings, "kafka", "group.id", "PREFIXd");
    config->group_id = settings_find(config->settings, "kafka", NULL, "group.id")->value;

    for (guint i = 0; i < config->settings->len; i++) {
        const struct setting *setting = config->settings->pdata[i];
        if (apply(config, setting, err) == 0)
            continue;
        /* Only a prefix that is too long can spoil a default. */
        return g_str_equal(setting->origin, DEFAULT_ORIGIN)
                   ? blame(config, "retry", NULL, "prefix", err)
                   : settings_blame(setting, err);
    }
    return check_whole(config, err) != 0 ? -1 : name_own_topics(config, err);
}

struct config *config_from_settings(GPtrArray *settings, struct error *err)
{
    struct config *config = g_new0(struct config, 1);
    config->settings = settings;
    config->targets = g_ptr_array_new_with_free_func(target_free);
    config->adoptions = g_ptr_array_new_with_free_func(adoption_free);
    if (fill(config, err) == 0)
        return config;
    config_free(config);
    return NULL;
}

struct config *config_load(const char *path, char **environment, struct error *err)
{
    g_autoptr(GPtrArray) settings = settings_new();
    if (path && settings_read_ini(settings, path, err) != 0)
        return NULL;
    environment_apply(settings, environment);
    return config_from_settings(g_steal_pointer(&settings), err);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    clear_fields(config, NULL);
    g_free(config->own_topics);
    g_free(config->sources);
    g_free(config->progress_topic);
    g_free(config->fleet_topic);
    g_ptr_array_unref(config->adoptions);
    g_ptr_array_unref(config->targets);
    g_ptr_array_unref(config->settings);
    g_free(config);
}

static void print_setting(const struct setting *setting, FILE *out)
{
    if (!setting)
        return;
    const char *value = settings_is_secret(setting->key) ? "********" : setting->value;
    const char *quote = !strpbrk(value, ";#") ? "" : strchr(value, '"') ? "'" : "\"";
    fprintf(out, "%s = %s%s%s\n", setting->key, quote, value, quote);
}

static void print_section(const struct config *config, const char *section, const char *name,
                          FILE *out)
{
    g_autofree char *heading = settings_heading(section, name);
    fprintf(out, "\n%s\n", heading);
    for (const struct option *option = options; option->section; option++) {
        if (g_str_equal(option->section, section))
            print_setting(settings_find(config->settings, section, name, option->key), out);
    }
}

void config_print(const struct config *config, FILE *out)
{
    fputs("[kafka]\n", out);
    for (guint i = 0; i < config->settings->len; i++) {
        const struct setting *setting = config->settings->pdata[i];
        if (g_str_equal(setting->section, "kafka"))
            print_setting(setting, out);
    }
    for (const struct option *option = options; !takes_name(option->section); option++) {
        if (option == options || !g_str_equal(option->section, option[-1].section))
            print_section(config, option->section, NULL, out);
    }
    for (guint i = 0; i < config->targets->len; i++)
        print_section(config, "target", *(char **)config->targets->pdata[i], out);
    for (guint i = 0; i < config->adoptions->len; i++)
        print_section(config, "adopt", *(char **)config->adoptions->pdata[i], out);
}

struct target_config config_target(const struct config *config, const char *topic)
{
    struct target_config result = { .allow_compacted = -1 };
    for (guint i = 0; i < config->targets->len; i++) {
        const struct target_config *section = config->targets->pdata[i];
        bool exact = g_str_equal(section->name, topic);
        if (!exact && fnmatch(section->name, topic, 0) != 0)
            continue;
        if (section->rate_per_s > 0 && (exact || result.rate_per_s == 0))
            result.rate_per_s = section->rate_per_s;
        if (section->allow_compacted >= 0 && (exact || result.allow_compacted < 0))
            result.allow_compacted = section->allow_compacted;
    }
    result.allow_compacted = result.allow_compacted > 0;
    return result;
}

const struct adopt_config *config_adoption(const struct config *config, const char *topic)
{
    for (guint i = 0; i < config->adoptions->len; i++) {
        const struct adopt_config *adoption = config->adoptions->pdata[i];
        if (g_strv_contains((const char *const *)adoption->topics, topic))
            return adoption;
    }
    return NULL;
}

bool config_is_source(const struct config *config, const char *topic)
{
    return g_strv_contains(config->sources, topic);
}

int config_check_name(const struct config *config, struct slice topic, struct error *err)
{
    if (!is_topic_name(topic))
        return FAIL(err, "the target is not a topic name that Kafka accepts");

    char name[TOPIC_NAME_MAX + 1] = "";
    memcpy(name, topic.data, topic.size);
    if (g_str_has_prefix(name, "__"))
        return FAIL(err, "the target %s is an internal topic of Kafka", name);
    if (g_strv_contains(config->own_topics, name) || config_adoption(config, name))
        return FAIL(err, "the target %s is one of retryd's own topics", name);
    return 0;
}

int config_check_target(const struct config *config, struct slice topic, struct error *err)
{
    if (config_check_name(config, topic, err) != 0)
        return -1;
    char name[TOPIC_NAME_MAX + 1] = "";
    memcpy(name, topic.data, topic.size);
    for (char **glob = config->allow_targets; *glob; glob++) {
        if (g_str_equal(*glob, "*") || fnmatch(*glob, name, 0) == 0)
            return 0;
    }
    return FAIL(err, "the target %s is not in [retry] allow_targets", name);
}
