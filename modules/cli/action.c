#include "cli/action.h"

#include <errno.h>

#include "cli/command.h"
#include "cli/screen.h"

/* In the order of `flags`. */
struct flag_value {
    gboolean is_on;
    char **texts;
};

static size_t flag_count(void)
{
    size_t count = 0;
    while (flags[count].name)
        count++;
    return count;
}

static bool takes(const struct action *action, const struct flag *flag)
{
    return (action->flag_sets | FLAGS_COMMON) & flag->set;
}

static struct flag_value value_of(const struct invocation *call, const char *name)
{
    for (size_t i = 0; flags[i].name; i++) {
        if (takes(call->action, &flags[i]) && g_str_equal(flags[i].name, name))
            return call->values[i];
    }
    return (struct flag_value){ 0 };
}

bool action_has(const struct invocation *call, const char *flag)
{
    struct flag_value value = value_of(call, flag);
    return value.is_on || value.texts;
}

char **action_values(const struct invocation *call, const char *flag)
{
    return value_of(call, flag).texts;
}

const char *action_value(const struct invocation *call, const char *flag)
{
    char **texts = action_values(call, flag);
    return texts ? texts[0] : NULL;
}

/* As file names, GLib takes arguments as they are, whatever the locale. */
static GOptionEntry *entries_for(struct invocation *call)
{
    GOptionEntry *entries = g_new0(GOptionEntry, flag_count() + 2), *entry = entries;
    for (size_t i = 0; flags[i].name; i++) {
        const struct flag *flag = &flags[i];
        if (!takes(call->action, flag))
            continue;
        bool is_idle = g_str_equal(flag->name, "yes") && !(call->action->flag_sets & FLAGS_BULK);
        *entry++ = (GOptionEntry){
            flag->name,
            flag->letter,
            is_idle ? G_OPTION_FLAG_HIDDEN : 0,
            flag->placeholder ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
            flag->placeholder ? (void *)&call->values[i].texts : (void *)&call->values[i].is_on,
            flag->help,
            flag->placeholder,
        };
    }
    *entry = (GOptionEntry){ G_OPTION_REMAINING, .arg = G_OPTION_ARG_FILENAME_ARRAY,
                             .arg_data = (void *)&call->arguments };
    return entries;
}

static int check_arguments(struct invocation *call)
{
    for (size_t i = 0; flags[i].name; i++) {
        char **texts = call->values[i].texts;
        if (texts && texts[1] && flags[i].kind != FLAG_REPEATED_BYTES)
            return MISUSE(call, "--%s is given twice; it takes one value", flags[i].name);
        if (texts && flags[i].kind == FLAG_TEXT && !slice_is_text(slice_of(texts[0])))
            return MISUSE(call, "--%s needs text in UTF-8", flags[i].name);
    }
    call->argument_count = call->arguments ? g_strv_length(call->arguments) : 0;
    for (size_t i = 0; i < call->argument_count; i++) {
        const char *argument = call->arguments[i];
        if (!*call->action->arguments)
            return MISUSE(call, "did not expect \"%.60s\"; see retryd %s --help", argument,
                          call->action->name);
        if (!*argument || !slice_is_text(slice_of(argument)))
            return MISUSE(call, "argument %zu is empty, or is not UTF-8", i + 1);
    }
    return 0;
}

static int perform(struct invocation *call)
{
    if (check_arguments(call) != 0)
        return -1;
    call->as_json = action_has(call, "json");
    call->remote =
        remote_open(action_value(call, "url"), action_value(call, "token-file"), &call->err);
    if (!call->remote) {
        call->is_misuse = true;
        return -1;
    }

    int result = call->action->run(call);
    if (fflush(stdout) != 0 || ferror(stdout))
        return FAIL(&call->err, "cannot write the output, so it is incomplete: %s",
                    g_strerror(errno));
    return result;
}

static int parse(struct invocation *call, int argc, char **argv)
{
    const struct action *action = call->action;
    GOptionEntry *entries = entries_for(call);
    g_autofree char *help = g_strconcat(action->summary, "\n\n", action->details, NULL);
    argv[0] = (char *)action->name;
    int status = cli_parse(action->arguments, help, entries, &argc, &argv);
    g_free(entries);
    return status;
}

int action_run(const struct action *action, int argc, char **argv)
{
    struct invocation call = { action, .values = g_new0(struct flag_value, flag_count() + 1) };
    int status = parse(&call, argc, argv);
    if (status == 0 && perform(&call) != 0) {
        screen_note("retryd: %s", call.err.text);
        status = call.is_misuse ? EXIT_USAGE : EXIT_FAILURE;
    }

    remote_close(call.remote);
    for (size_t i = 0; flags[i].name; i++)
        g_strfreev(call.values[i].texts);
    g_free(call.values);
    g_strfreev(call.arguments);
    return status;
}

static const char *verb_of(const struct action *action)
{
    return strchr(action->name, ' ') + 1;
}

int action_choose(const struct action *actions, int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    for (const struct action *action = actions; action->name; action++) {
        if (g_str_equal(verb_of(action), verb))
            return action_run(action, argc - 1, argv + 1);
    }

    bool wants_help = g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, verb);
    FILE *stream = wants_help ? stdout : stderr;
    if (!wants_help && *verb)
        screen_note("retryd: \"%.60s\" is not an action; name one first", verb);
    fprintf(stream, "Usage:\n  retryd %s ACTION [OPTION...]\n\nActions:\n", argv[0]);
    for (const struct action *action = actions; action->name; action++)
        fprintf(stream, "  %-9s%s\n", verb_of(action), action->summary);
    fprintf(stream, "\n`retryd %s ACTION --help` lists an action's options.\n", argv[0]);
    return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
}

int action_choose_or_first(const struct action *actions, int argc, char **argv)
{
    bool names_none = argc < 2 || (argv[1][0] == '-' && !g_str_equal(argv[1], "--help") &&
                                   !g_str_equal(argv[1], "-h"));
    return names_none ? action_run(actions, argc, argv) : action_choose(actions, argc, argv);
}

json_t *action_send(struct invocation *call, const struct remote_request *request)
{
    json_t *answer = remote_call(call->remote, request, &call->err);
    call->is_misuse = remote_status(call->remote) == 400;
    return answer;
}

json_t *action_get(struct invocation *call, const char *path, json_t *query)
{
    return action_send(call, &(struct remote_request){ "GET", path, query });
}

json_t *action_post(struct invocation *call, const char *path, const json_t *body)
{
    return action_send(call, &(struct remote_request){ "POST", path, .body = body });
}
