/* Applies lines of an export: edits their dead letters, and restores those that are not here. */
#ifndef DEAD_IMPORT_H
#define DEAD_IMPORT_H

#include "wire/filter.h"

enum { IMPORT_LINES_MAX = 1000 };

struct dead_import;
struct dead_letters;
struct instance;

struct import_order {
    json_t *lines; /* An array. */
    const char *by;
    bool is_dry_run, may_restore;
    struct scope
        scope; /* What is outside it is not there. With a limit, nothing may be restored. */

    /* Called once, from the loop, with an array of the API's ImportOutcome, which it takes over. */
    void (*done)(void *context, json_t *outcomes);
    void *context;
};

/* Borrows what the order points to. */
struct dead_import *dead_import_start(struct instance *instance, struct dead_letters *dead,
                                      const struct import_order *order);

/* Once it is done, or the instance is closed. Accepts NULL. */
void dead_import_free(struct dead_import *import);

#endif
