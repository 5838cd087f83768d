/* One run of a command that talks to a running retryd: its arguments, its connection and its end.
 */
#ifndef CLI_ACTION_H
#define CLI_ACTION_H

#include "cli/flags.h"
#include "cli/remote.h"

struct invocation;

struct action {
    const char *name;      /* After "retryd", such as "dead list". */
    const char *arguments; /* For the usage line. */
    const char *summary;
    const char *details; /* Follows the summary in --help. */
    unsigned flag_sets;
    /* Returns 0, or -1 with the invocation's err set. */
    int (*run)(struct invocation *call);
};

struct invocation {
    const struct action *action;
    char **arguments; /* What is left after the flags: valid UTF-8, ending with NULL. */
    size_t argument_count;
    struct flag_value *values;
    struct remote *remote;
    bool as_json;
    struct error err;
    bool is_misuse; /* The exit status is then 2. */
};

#define MISUSE(call, ...) ((call)->is_misuse = true, FAIL(&(call)->err, __VA_ARGS__))

/* Runs an action, and returns the exit status. */
int action_run(const struct action *action, int argc, char **argv);

/* The same for the action that argv[1] names. The list ends with one that has no name. */
int action_choose(const struct action *actions, int argc, char **argv);

/* The same, but with no action named it runs the first. */
int action_choose_or_first(const struct action *actions, int argc, char **argv);

/* Whether a flag was given; its value, or NULL; all its values, or NULL. */
bool action_has(const struct invocation *call, const char *flag);
const char *action_value(const struct invocation *call, const char *flag);
char **action_values(const struct invocation *call, const char *flag);

/* remote_call, where an answer of 400 counts as misuse. */
json_t *action_send(struct invocation *call, const struct remote_request *request);
json_t *action_get(struct invocation *call, const char *path, json_t *query);
json_t *action_post(struct invocation *call, const char *path, const json_t *body);

#endif
