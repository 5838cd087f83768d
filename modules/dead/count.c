#include "dead/count.h"

#include "io/loop.h"

void dead_count_init(struct dead_count *count, struct schemas *schemas, const struct filter *filter,
                     int64_t last_serial)
{
    *count = (struct dead_count){
        .scan = { .filter = filter, .last_serial = last_serial, .schemas = schemas },
        .counts = g_array_new(FALSE, FALSE, sizeof(struct cause_count)),
        .indexes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
}

void dead_count_clear(struct dead_count *count)
{
    g_clear_pointer(&count->counts, g_array_unref);
    g_clear_pointer(&count->indexes, g_hash_table_unref);
}

static void count_letter(struct dead_count *count, const struct dead_letter *letter)
{
    int64_t at_ms = dead_time_ms(letter->seq);
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(count->indexes, &letter->cause));
    if (index == 0) {
        g_array_append_vals(count->counts, &(struct cause_count){ letter->cause, 0, at_ms }, 1);
        index = count->counts->len;
        g_hash_table_insert(count->indexes, g_memdup2(&letter->cause, sizeof letter->cause),
                            GUINT_TO_POINTER(index));
    }
    struct cause_count *cause = &g_array_index(count->counts, struct cause_count, index - 1);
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
static bool count_spans(struct dead_count *count, struct db *db)
{
    const struct filter *filter = count->scan.filter;
    if (filter->since_ms == 0 && filter->until_ms == NEVER)
        return true;
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (count->next_cause < count->counts->len) {
        struct cause_count *cause =
            &g_array_index(count->counts, struct cause_count, count->next_cause);
        bool is_counted = dead_recount_cause(db, filter, cause, &count->span_cursor);
        if (is_counted && cause->count == 0)
            g_array_remove_index_fast(count->counts, count->next_cause);
        else if (is_counted)
            count->next_cause++;
        if (clock_steady_us() > deadline_us)
            break;
    }
    return count->next_cause == count->counts->len;
}

static bool count_letters(struct dead_count *count, struct db *db)
{
    dead_scan_start(&count->scan, db);
    while (dead_scan_next(&count->scan))
        count_letter(count, &count->scan.letter);
    dead_scan_end(&count->scan);
    return count->scan.is_finished;
}

bool dead_count_step(struct dead_count *count, struct db *db)
{
    /* The causes' counts and their index cannot leave out later arrivals. */
    if (count->way != COUNT_BY_LETTER &&
        (count->scan.snapshot || dead_last_serial(db) > count->scan.last_serial)) {
        g_array_set_size(count->counts, 0);
        count->way = COUNT_BY_LETTER;
    }
    if (count->way == COUNT_UNDECIDED)
        count->way = dead_list_causes(db, count->scan.filter, count->counts) ? COUNT_BY_CAUSE
                                                                             : COUNT_BY_LETTER;
    if (!(count->way == COUNT_BY_CAUSE ? count_spans : count_letters)(count, db))
        return false;

    g_array_sort(count->counts, compare_counts);
    for (guint i = 0; i < count->counts->len; i++)
        count->total += g_array_index(count->counts, struct cause_count, i).count;
    return true;
}
