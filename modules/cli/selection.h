/* Which records a command means: ids as arguments, filters as flags, or --all. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "cli/action.h"

/* An array of the API's filters, for the caller to release: one for each id, or else just one. */
json_t *selection_filters(const struct invocation *call);

/* The filter that names one record, for the caller to release, or NULL with the error set. */
json_t *selection_one(struct invocation *call);

/* The API's About on one line, for the caller to free; or NULL if there is none. */
char *selection_describe(const json_t *about);

/* Whether there is a terminal to ask on. The second asks there, and fails unless the answer is yes.
 */
bool selection_can_ask(void);
MUST_CHECK int selection_ask(struct invocation *call, const char *what);

/* A change to many records. */
struct bulk {
    const char *path;
    const char *verb;    /* "replay" */
    const char *noun;    /* "dead letter" */
    const char *manner;  /* Follows the noun in the question: " to orders". */
    const char *warning; /* Follows the question's count, or NULL. */
    const char *missing; /* What to try when an id names nothing. */
    json_t *members;     /* What every request has besides its filter, or NULL. */
    json_t *counted;     /* An array that gets the items of each count, or NULL. */
    const char *if_none; /* NULL, or what happens if none matches. An id may then name none. */
};

/* Counts what is selected, and asks unless the records were named or --yes was given. Returns the
 * bodies to post, for the caller to release: none after a dry run or if nothing matches. Returns
 * NULL with the error set if an id names nothing or the answer is no. */
json_t *selection_confirm(struct invocation *call, const struct bulk *bulk);

#endif
