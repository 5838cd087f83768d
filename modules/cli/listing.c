#include "cli/listing.h"

#include <inttypes.h>

#include "base/units.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"

enum { TABLE_ROWS_DEFAULT = 50, PAGE_MAX = 1000 };

#define SEARCH_WAIT "200ms"

static int read_limit(struct invocation *call, int64_t *limit)
{
    const char *text = action_value(call, "limit");
    *limit = text || call->as_json ? INT64_MAX : TABLE_ROWS_DEFAULT;
    if (text && g_ascii_strcasecmp(text, "all") != 0 &&
        units_parse_integer(text, 1, INT64_MAX, limit, &call->err) != 0)
        return MISUSE(call, "--limit takes a number from 1 up, or all, not \"%.40s\"", text);
    return 0;
}

static void print_items(const struct invocation *call, const struct listing *listing,
                        struct table *table, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (call->as_json)
            screen_json(json_array_get(items, i));
        else if (listing->decorate)
            listing->decorate(json_array_get(items, i));
    }
    if (!call->as_json)
        table_print(table, items);
}

/* On a terminal, a line that is wiped before anything else is printed. */
static void show_progress(const json_t *page, int64_t shown)
{
    const json_t *progress = json_object_get(page, "progress");
    fflush(stdout);
    if (progress && screen_columns(stderr) > 0)
        fprintf(stderr, "Searched %d%%, found %s. Ctrl-C stops.",
                (int)(100 * json_number_value(progress)), screen_count(shown).text);
}

static void wipe_progress(const json_t *page)
{
    if (json_object_get(page, "progress") && screen_columns(stderr) > 0)
        fputs("\r\x1b[K", stderr);
}

json_t *listing_print(struct invocation *call, const struct listing *listing)
{
    int64_t limit = 0, shown = 0;
    if (read_limit(call, &limit) != 0)
        return NULL;

    struct table table = { listing->columns };
    json_auto_t *queries = selection_filters(call);
    json_auto_t *page = NULL;
    int64_t unsearched = 0;
    struct error problem = { "" };
    while (json_array_size(queries) > 0 && shown < limit && !ferror(stdout)) {
        json_t *query = json_array_get(queries, 0);
        if (call->action->flag_sets & FLAGS_LIMIT)
            json_object_set_new(query, "limit",
                                json_sprintf("%" PRId64, MIN(limit - shown, PAGE_MAX)));
        if (action_has(call, "oldest-first"))
            json_object_set_new(query, "order", json_string("oldest"));
        if (listing->is_search)
            json_object_set_new(query, "wait", json_string(SEARCH_WAIT));
        json_auto_t *previous = page;
        show_progress(previous, shown);
        page = action_get(call, listing->path, query);
        wipe_progress(previous);
        if (!page)
            return NULL;

        const json_t *items = json_object_get(page, "items");
        print_items(call, listing, &table, items);
        shown += (int64_t)json_array_size(items);
        if (*reply_text(page, "incomplete")) {
            error_format(&call->err, "the list is incomplete, because %s",
                         reply_text(page, "incomplete"));
            return NULL;
        }
        const json_t *missed = json_object_get(page, "unsearched");
        unsearched += reply_integer(missed, "count");
        if (missed)
            error_format(&problem, "%s", reply_text(missed, "problem"));
        if (*reply_text(page, "next_cursor"))
            json_object_set(query, "cursor", json_object_get(page, "next_cursor"));
        else
            json_array_remove(queries, 0);
    }

    if (shown == 0 && !call->as_json)
        screen_say("%s", listing->if_empty);
    if (json_array_size(queries) > 0 && shown == limit && !call->as_json)
        screen_note("These are the first %s. For more, raise --limit, or give --limit all.",
                    screen_count(shown).text);
    if (unsearched > 0)
        screen_note("Only the bytes of %s could be searched: %s.",
                    screen_amount(unsearched, "dead letter").text, problem.text);
    if (json_is_true(json_object_get(page, "has_more")))
        screen_note("These are the oldest %s. For others, give a filter%s.",
                    screen_count(shown).text, shown < PAGE_MAX ? ", or raise --limit" : "");
    return json_incref(page);
}
