#include "store/dead_spans.h"

#include "io/loop.h"

enum { SPAN_LETTERS = 128, RUN_BYTES_MAX = 4, BIT_INDEX_BITS = 13 };

/* The hash is part of the store's format. */
struct runs {
    uint64_t words[(1 << BIT_INDEX_BITS) / 64];
};

static void add_runs(struct runs *runs, struct slice text)
{
    uint32_t window = 0;
    for (size_t i = 0; i < text.size; i++) {
        window = window << 8 | (uint8_t)g_ascii_tolower(text.data[i]);
        for (size_t size = 1; size <= MIN(i + 1, RUN_BYTES_MAX); size++) {
            uint64_t run = window & (UINT32_MAX >> 8 * (RUN_BYTES_MAX - size));
            uint64_t bit = run * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BIT_INDEX_BITS);
            runs->words[bit / 64] |= GUINT64_TO_LE(UINT64_C(1) << bit % 64);
        }
    }
}

/* A damaged one may have anything. */
static void read_runs(struct runs *runs, struct slice stored)
{
    if (stored.size == sizeof *runs)
        memcpy(runs, stored.data, sizeof *runs);
    else
        memset(runs, 0xff, sizeof *runs);
}

static void put_span(struct db *db, int64_t first_seq, int64_t count, const struct runs *runs)
{
    db_run(db, db_query(db,
                        "INSERT INTO dead_span VALUES (?1, ?2, ?3) "
                        "ON CONFLICT DO UPDATE SET count = ?2, runs = ?3",
                        "iib", first_seq, count, (struct slice){ (char *)runs, sizeof *runs }));
}

/* Writes the span that begins at `first_seq` anew, as spans of SPAN_LETTERS. */
static void split(struct db *db, int64_t first_seq)
{
    struct sqlite3_stmt *row =
        db_query(db,
                 "SELECT seq, error FROM dead WHERE seq >= ?1 AND seq < ifnull((SELECT "
                 "min(first_seq) FROM dead_span WHERE first_seq > ?1), ?2) ORDER BY seq",
                 "ii", first_seq, INT64_MAX);
    struct runs runs = { 0 };
    int64_t count = 0;
    for (; db_row(db, row); count++) {
        if (count == SPAN_LETTERS) {
            put_span(db, first_seq, count, &runs);
            first_seq = db_int(row, 0);
            runs = (struct runs){ 0 };
            count = 0;
        }
        add_runs(&runs, db_slice(row, 1));
    }
    if (count > 0)
        put_span(db, first_seq, count, &runs);
}

void dead_spans_build(struct db *db)
{
    split(db, 0);
}

#define SPAN_OF(seq) "(SELECT max(first_seq) FROM dead_span WHERE first_seq <= " seq ")"

void dead_spans_add(struct db *db, int64_t seq, struct slice error)
{
    int64_t first_seq = 0, count = 0;
    struct runs runs = { 0 };
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT first_seq, count, runs FROM dead_span WHERE "
                                        "first_seq <= ? ORDER BY first_seq DESC LIMIT 1",
                                        "i", seq);
    if (db_row(db, row)) {
        first_seq = db_int(row, 0);
        count = db_int(row, 1);
        read_runs(&runs, db_slice(row, 2));
        db_end(row);
    }
    if (++count >= INT64_C(2) * SPAN_LETTERS) {
        split(db, first_seq);
        return;
    }
    add_runs(&runs, error);
    put_span(db, first_seq, count, &runs);
}

void dead_spans_remove(struct db *db, int64_t seq)
{
    if (db_run(db, db_query(db,
                            "UPDATE dead_span SET count = count - 1 "
                            "WHERE count > 1 AND first_seq = " SPAN_OF("?"),
                            "i", seq)) == 0)
        db_run(db, db_query(db, "DELETE FROM dead_span WHERE first_seq = " SPAN_OF("?"), "i", seq));
}

static bool has_all(struct slice stored, const struct runs *wanted)
{
    struct runs runs;
    read_runs(&runs, stored);
    for (size_t i = 0; i < G_N_ELEMENTS(runs.words); i++) {
        if (wanted->words[i] & ~runs.words[i])
            return false;
    }
    return true;
}

bool dead_spans_skip(struct db *db, const char *part, bool is_newest_first, int64_t *cursor,
                     int64_t deadline_us)
{
    struct runs wanted = { 0 };
    g_auto(GStrv) pieces = g_strsplit_set(part, DEAD_TITLE_GAPS, -1);
    for (char **piece = pieces; *piece; piece++)
        add_runs(&wanted, slice_trim(slice_of(*piece)));
    struct sqlite3_stmt *row = db_query(
        db,
        is_newest_first
            ? "SELECT first_seq, runs FROM dead_span WHERE first_seq < ? ORDER BY first_seq DESC"
            : "SELECT first_seq, runs FROM dead_span WHERE first_seq >= ifnull(" SPAN_OF(
                  "? + 1") ", 0) ORDER BY first_seq",
        "i", *cursor);
    for (int64_t seen = 1; db_row(db, row); seen++) {
        bool may_have = has_all(db_slice(row, 1), &wanted);
        if (!is_newest_first)
            *cursor = MAX(*cursor, db_int(row, 0) - 1);
        else if (!may_have)
            *cursor = MAX(db_int(row, 0), 1);
        if (may_have || (seen % 64 == 0 && clock_steady_us() > deadline_us)) {
            db_end(row);
            return may_have;
        }
    }
    *cursor = is_newest_first ? 1 : INT64_MAX - 1;
    return true;
}

double dead_spans_share_below(struct db *db, int64_t above, int64_t below, int64_t seq)
{
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT sum(count * (first_seq < ?3)), sum(count) FROM "
                                        "dead_span WHERE first_seq > ?1 AND first_seq < ?2",
                                        "iii", above, below, seq);
    if (!db_row(db, row))
        return 0;
    double share = (double)db_int(row, 0) / (double)MAX(db_int(row, 1), 1);
    db_end(row);
    return share;
}
