/* Changes what a replay of one dead letter will send. */
#ifndef DEAD_EDIT_H
#define DEAD_EDIT_H

#include "base/json.h"

struct claims;

struct dead_edit {
    const char *ref, *by;
    json_t *changes; /* On top of the earlier edit. NULL undoes that. */
    int64_t seen_ms; /* The at_ms of the edit that its author saw; 0 for none; -1 not to check. */

    /* Called once if it has started, with NULL or with why it may not have taken effect. */
    void (*done)(struct dead_edit *edit, const char *problem);

    bool is_raw; /* Its key and value are not held to their schemas. */

    json_t *log_fields; /* Set by the start, for the caller to free. */
    bool has_lost;      /* Another action came first, so it has surely not taken effect. */

    /* Its own. */
    struct claims *claims;
    const char *claim;
    json_t *decision;
    int64_t earlier_ms;
    char *problem;
};

enum dead_edit_start {
    DEAD_EDIT_STARTED,
    DEAD_EDIT_GONE,
    DEAD_EDIT_INVALID,
    DEAD_EDIT_CONFLICT,
    DEAD_EDIT_NO_SCHEMA, /* The schema registry is away. */
    DEAD_EDIT_TOO_SOON,  /* A schema is coming. Start it again in a moment. */
};

/* Borrows the edit until it is done. Sets err unless it has started. If the store failed, which
 * shows at db_check, the dead letter counts as gone. */
enum dead_edit_start dead_edit_start(struct claims *claims, struct dead_edit *edit,
                                     struct error *err);

#endif
