/* Reads the dead letters that a filter accepts, a slice of time a call. A failure of the store
 * shows at db_check, and spoils the answer. */
#ifndef DEAD_QUERY_H
#define DEAD_QUERY_H

#include "wire/filter.h"

struct dead_query;
struct instance;

/* Valid during the visit. */
struct dead_entry {
    const char *ref;
    int64_t cause, died_ms;
    int64_t cursor;     /* A query that starts here goes on after this one. */
    struct slice bytes; /* The wrapper. */
    bool is_edited;
    const json_t *edit; /* The decision, if the query wants it. */
};

struct dead_query_options {
    bool is_newest_first, wants_edits;
    bool is_closed; /* It leaves out what is indexed from now on. */
    bool may_guess; /* While the schema registry is away, it seeks a text in the bytes alone. */
    int64_t cursor, cursor_offset;
};

/* Borrows the filter. */
struct dead_query *dead_query_new(struct instance *instance, const struct filter *filter,
                                  struct dead_query_options options);

/* Accepts NULL. */
void dead_query_free(struct dead_query *query);

/* Use one of these on a query. The first stops early if `visit` returns false, and returns whether
 * it has come to the end. The second returns NULL until it has the API's Groups. */
bool dead_query_walk(struct dead_query *query,
                     bool (*visit)(void *context, const struct dead_entry *entry), void *context);
json_t *dead_query_groups(struct dead_query *query, int64_t limit);

struct dead_position {
    int64_t cursor;  /* A query that starts here goes on with what the walk has not looked at. */
    double progress; /* From 0 to 1. */
};

struct dead_position dead_query_position(const struct dead_query *query);

/* After a walk that `visit` has stopped: the next begins with the same dead letter. */
void dead_query_step_back(struct dead_query *query);

/* What a search for a text has had from the schema registry. */
struct dead_hindrance {
    bool is_waiting;     /* For a schema, so the next step should not come at once. */
    const char *problem; /* Why the registry was away; or NULL. */
    int64_t guessed;
};

struct dead_hindrance dead_query_hindrance(const struct dead_query *query);

/* With this as its `cursor_offset`, a cursor means the same on every instance. */
int64_t dead_query_offset_at(const struct dead_query *query, int64_t cursor);

/* For a job's dry run: of a snapshot, which it borrows, or with NULL of the present. Its steps
 * return -1 until they have the count. */
struct dead_query *dead_query_within(struct instance *instance, const struct filter *filter,
                                     const json_t *snapshot);
int64_t dead_query_count(struct dead_query *query);

#endif
