/* What an operator asks of an erasure. node/erasure.h carries it out. */
#ifndef DEAD_ERASE_H
#define DEAD_ERASE_H

#include "wire/filter.h"

struct claims;
struct dead_erase;

struct erase_order {
    const char *by;

    /* With a filter, it drops the originals of the edited dead letters that this accepts: each
     * gives way to a new one that is as the edit has it. With NULL, it asks for an erasure. */
    const struct filter *filter;
    bool is_dry_run;

    /* Called once, from the loop, with how many had an edit, and NULL or why it has stopped. */
    void (*done)(void *context, int64_t count, const char *problem);
    void *context;
};

/* Borrows what the order points to. */
struct dead_erase *dead_erase_start(struct claims *claims, const struct erase_order *order);

/* Once it is done, or the instance is closed. Accepts NULL. */
void dead_erase_free(struct dead_erase *erase);

#endif
