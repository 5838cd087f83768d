/* Prints one of the API's lists, page after page up to --limit, as a table or as JSON Lines. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "cli/action.h"
#include "cli/table.h"

struct listing {
    const char *path;
    const struct column *columns;
    const char *if_empty;
    /* Adds to an item what only the table shows. May be NULL. */
    void (*decorate)(json_t *item);
    bool is_search; /* Its route takes `wait`, and tells its progress. */
};

/* Lists what the ids and filters select. Returns the last page for the caller to release, or NULL
 * with the error set. */
json_t *listing_print(struct invocation *call, const struct listing *listing);

#endif
