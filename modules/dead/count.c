#include "dead/count.h"

#include "io/loop.h"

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

/* Narrows the causes' counts to the filter's times. Returns true when it is through. */
static bool count_spans(struct census *census, struct db *db)
{
    const struct filter *filter = census->scan.filter;
    if (filter->since_ms == 0 && filter->until_ms == NEVER)
        return true;
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (census->next_cause < census->counts->len) {
        struct cause_count *cause =
            &g_array_index(census->counts, struct cause_count, census->next_cause);
        bool is_counted = dead_count_in_span(db, filter, cause, &census->span_cursor);
        if (is_counted && cause->count == 0)
            g_array_remove_index_fast(census->counts, census->next_cause);
        else if (is_counted)
            census->next_cause++;
        if (clock_steady_us() > deadline_us)
            break;
    }
    return census->next_cause == census->counts->len;
}

static bool count_letters(struct census *census, struct db *db)
{
    dead_scan_start(&census->scan, db);
    while (dead_scan_next(&census->scan))
        count(census, &census->scan.letter);
    dead_scan_end(&census->scan);
    return census->scan.is_finished;
}

bool census_step(struct census *census, struct db *db)
{
    /* The causes' counts and their index cannot leave out later arrivals. */
    if (census->way != CENSUS_BY_LETTER && dead_totals(db).last_serial > census->scan.last_serial) {
        g_array_set_size(census->counts, 0);
        census->way = CENSUS_BY_LETTER;
    }
    if (census->way == CENSUS_UNDECIDED)
        census->way = dead_count_by_cause(db, census->scan.filter, census->counts)
                          ? CENSUS_BY_CAUSE
                          : CENSUS_BY_LETTER;
    if (!(census->way == CENSUS_BY_CAUSE ? count_spans : count_letters)(census, db))
        return false;

    g_array_sort(census->counts, compare_counts);
    for (guint i = 0; i < census->counts->len; i++)
        census->total += g_array_index(census->counts, struct cause_count, i).count;
    return true;
}
