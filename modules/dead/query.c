#include "dead/query.h"

#include "cluster/instance.h"
#include "dead/count.h"
#include "store/decision_rows.h"

struct dead_query {
    struct db *db;
    struct dead_count count; /* A walk uses its scan. */
    bool wants_edits;
    json_t *groups; /* Once it is counted. */
    guint described;
};

static struct dead_query *dead_query_up_to(struct instance *instance, const struct filter *filter,
                                           int64_t last_serial)
{
    struct dead_query *query = g_new0(struct dead_query, 1);
    query->db = instance->db;
    dead_count_init(&query->count, instance->schemas, filter, last_serial);
    return query;
}

struct dead_query *dead_query_new(struct instance *instance, const struct filter *filter,
                                  struct dead_query_options options)
{
    struct dead_query *query = dead_query_up_to(
        instance, filter, options.is_closed ? dead_last_serial(instance->db) : INT64_MAX);
    query->count.scan.is_newest_first = options.is_newest_first;
    query->count.scan.cursor = dead_align_cursor(instance->db, options.cursor,
                                                 options.cursor_offset, options.is_newest_first);
    query->count.scan.may_guess = options.may_guess;
    query->wants_edits = options.wants_edits;
    return query;
}

struct dead_query *dead_query_within(struct instance *instance, const struct filter *filter,
                                     const json_t *snapshot)
{
    struct dead_query *query =
        dead_query_new(instance, filter, (struct dead_query_options){ .is_closed = !snapshot });
    query->count.scan.snapshot = snapshot;
    return query;
}

void dead_query_free(struct dead_query *query)
{
    if (!query)
        return;
    dead_count_clear(&query->count);
    json_decref(query->groups);
    g_free(query);
}

bool dead_query_walk(struct dead_query *query,
                     bool (*visit)(void *context, const struct dead_entry *entry), void *context)
{
    struct dead_scan *scan = &query->count.scan;
    const struct dead_letter *letter = &scan->letter;
    dead_scan_start(scan, query->db);
    for (bool goes_on = true; goes_on && dead_scan_next(scan);) {
        bool is_edited = decision_rows_have_edit(query->db, letter->name);
        json_auto_t *edit = is_edited && query->wants_edits
                                ? decision_rows_get(query->db, DECISION_EDIT, letter->name)
                                : NULL;
        goes_on = visit(context, &(struct dead_entry){ letter->name, letter->cause,
                                                       dead_time_ms(letter->seq), letter->seq,
                                                       dead_scan_bytes(scan), is_edited, edit });
    }
    dead_scan_end(scan);
    return scan->is_finished;
}

struct dead_position dead_query_position(const struct dead_query *query)
{
    const struct dead_scan *scan = &query->count.scan;
    return (struct dead_position){ scan->cursor, dead_scan_progress(scan) };
}

void dead_query_step_back(struct dead_query *query)
{
    dead_scan_step_back(&query->count.scan);
}

struct dead_hindrance dead_query_hindrance(const struct dead_query *query)
{
    const struct dead_scan *scan = &query->count.scan;
    return (struct dead_hindrance){ scan->wait_ms > 0,
                                    *scan->problem.text ? scan->problem.text : NULL,
                                    scan->guessed };
}

int64_t dead_query_offset_at(const struct dead_query *query, int64_t cursor)
{
    return dead_offset_at(query->db, cursor);
}

int64_t dead_query_count(struct dead_query *query)
{
    return dead_count_step(&query->count, query->db) ? query->count.total : -1;
}

json_t *dead_query_groups(struct dead_query *query, int64_t limit)
{
    if (!query->groups) {
        query->groups = dead_query_count(query) < 0 ? NULL : json_array();
        return NULL;
    }

    GArray *counts = query->count.counts;
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (query->described < MIN(counts->len, limit)) {
        if (clock_steady_us() > deadline_us)
            return NULL;
        json_array_append_new(
            query->groups, dead_describe_cause(query->db, &g_array_index(counts, struct cause_count,
                                                                         query->described++)));
    }
    return json_pack("{s:I, s:I, s:O}", "total", (json_int_t)query->count.total, "group_count",
                     (json_int_t)counts->len, "items", query->groups);
}
