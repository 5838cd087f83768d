#include "service/census.h"

void census_init(struct census *census, const struct filter *filter, int64_t last_serial)
{
    *census = (struct census){
        .scan = { .filter = filter, .last_serial = last_serial },
        .counts = g_array_new(FALSE, FALSE, sizeof(struct cause_count)),
        .places = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
}

void census_clear(struct census *census)
{
    g_clear_pointer(&census->counts, g_array_unref);
    g_clear_pointer(&census->places, g_hash_table_unref);
}

static void count(struct census *census, const struct dead_letter *letter)
{
    int64_t at_ms = dead_time_ms(letter->seq);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(census->places, &letter->cause));
    if (place == 0) {
        g_array_append_vals(census->counts, &(struct cause_count){ letter->cause, 0, at_ms }, 1);
        place = census->counts->len;
        g_hash_table_insert(census->places, g_memdup2(&letter->cause, sizeof letter->cause),
                            GUINT_TO_POINTER(place));
    }
    struct cause_count *cause = &g_array_index(census->counts, struct cause_count, place - 1);
    cause->count++;
    cause->last_ms = at_ms;
}

static int compare_counts(const void *first, const void *second)
{
    const struct cause_count *a = first, *b = second;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->cause > b->cause) - (a->cause < b->cause);
}

bool census_step(struct census *census, struct db *db)
{
    struct dead_scan *scan = &census->scan;
    bool is_kept_count = scan->cursor == 0 && dead_totals(db).last_serial <= scan->last_serial &&
                         dead_count_by_cause(db, scan->filter, census->counts);
    if (!is_kept_count) {
        dead_scan_start(scan, db);
        while (dead_scan_next(scan))
            count(census, &scan->letter);
        dead_scan_end(scan);
        if (!scan->is_finished)
            return false;
    }

    g_array_sort(census->counts, compare_counts);
    for (guint i = 0; i < census->counts->len; i++)
        census->total += g_array_index(census->counts, struct cause_count, i).count;
    return true;
}
