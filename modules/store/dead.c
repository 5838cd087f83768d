#include "store/dead.h"

#include <inttypes.h>

#include "io/loop.h"
#include "schema/payload.h"
#include "store/dead_spans.h"
#include "store/decision_rows.h"
#include "wire/cause.h"
#include "wire/edit.h"
#include "wire/outgoing.h"
#include "wire/receipt.h"
#include "wire/value_text.h"

enum {
    SEQ_COUNTER_BITS = 20,
    SEQ_RUN = 1 << 14, /* The seqs of one partition in one millisecond. */
    SCAN_ROWS = 256,
    MERGED_CAUSES_MAX = 1000,
    REGISTRY_AWAY_MS = 1000,
    COUNT_STRIDE = 16384,
    ROW_OVERHEAD_BYTES = 500, /* About what a row and its index entries add to the wrapper. */
};

#define SEQ_TIME_MAX_MS ((INT64_C(1) << 42) - 1)

static int64_t first_seq(int64_t at_ms)
{
    return CLAMP(at_ms, 0, SEQ_TIME_MAX_MS) << SEQ_COUNTER_BITS;
}

int64_t dead_time_ms(int64_t seq)
{
    return seq >> SEQ_COUNTER_BITS;
}

/* Indexes hold a hash in place of the text; -1 is stored as NULL. */
static int64_t hash_of(struct slice text)
{
    return text.data ? (int64_t)slice_crc32(0, text) : -1;
}

/* Spring's header mapper writes a request id in quotes, and it is indexed as it was written. */
static int64_t quoted_hash_of(struct slice text)
{
    return slice_crc32(slice_crc32(slice_crc32(0, slice_of("\"")), text), slice_of("\""));
}

static struct slice id_in(const char *name)
{
    const char *slash = strchr(name, '/');
    slash = slash ? strchr(slash + 1, '/') : NULL;
    return slice_of(slash ? slash + 1 : "");
}

static int64_t count_cause(struct db *db, const struct wrapper *wrapper, int64_t size)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    int64_t cause = cause_of(wrapper, pattern);
    if (db_run(db,
               db_query(db, "UPDATE cause SET count = count + 1, bytes = bytes + ? WHERE id = ?",
                        "ii", size, cause)) > 0)
        return cause;

    if (db_scalar(db, db_query(db, "SELECT count(*) FROM cause", ""), 0) >= DEAD_CAUSES_MAX) {
        db_run(db, db_query(db,
                            "INSERT INTO cause VALUES (?1, '', '', 0, '', '(other causes)', 1, ?2) "
                            "ON CONFLICT DO UPDATE SET count = count + 1, bytes = bytes + ?2",
                            "ii", (int64_t)DEAD_OTHER_CAUSES, size));
        return DEAD_OTHER_CAUSES;
    }
    size_t failures = wrapper->failure_count;
    struct slice type = failures > 0 ? wrapper->failures[failures - 1].type : NO_SLICE;
    db_run(db, db_query(db, "INSERT INTO cause VALUES (?, ?, ?, ?, ?, ?, 1, ?)", "ittitsi", cause,
                        slice_cut(wrapper->original.topic, FAILURE_TYPE_MAX), wrapper->group,
                        (int64_t)wrapper->dead_reason, slice_cut(type, FAILURE_TYPE_MAX),
                        pattern->str, size));
    return cause;
}

static void uncount_cause(struct db *db, int64_t cause, int64_t size)
{
    db_run(db, db_query(db, "UPDATE cause SET count = count - 1, bytes = bytes - ? WHERE id = ?",
                        "ii", size, cause));
    db_run(db, db_query(db, "DELETE FROM cause WHERE id = ? AND count = 0", "i", cause));
}

void dead_regroup(struct db *db)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT seq, cause_id, size, crc32, wrapper FROM dead NOT "
                                        "INDEXED CROSS JOIN dead_body USING (serial)",
                                        "");
    while (db_row(db, row)) {
        int64_t seq = db_int(row, 0), old_cause = db_int(row, 1), size = db_int(row, 2);
        struct wrapper wrapper;
        wrapper_init(&wrapper);
        if (wrapper_decode(&wrapper, db_checked_slice(db, row, 3), &(struct error){ "" }) == 0 &&
            cause_of(&wrapper, pattern) != old_cause) {
            uncount_cause(db, old_cause, size);
            db_run(db, db_query(db, "UPDATE dead SET cause_id = ? WHERE seq = ?", "ii",
                                count_cause(db, &wrapper, size), seq));
        }
        wrapper_clear(&wrapper);
    }
}

/* So that every instance has the same order, whichever partition it read first. */
static int64_t free_seq(struct db *db, int64_t at_ms, int64_t partition)
{
    int64_t run = MAX(partition, 0) * SEQ_RUN % (1 << SEQ_COUNTER_BITS);
    for (int64_t first = first_seq(MAX(at_ms, 1)) + run;; first += 1 << SEQ_COUNTER_BITS) {
        int64_t end = first + SEQ_RUN;
        int64_t seq = db_scalar(db,
                                db_query(db,
                                         "SELECT seq + 1 FROM dead WHERE seq >= ? AND seq < ? "
                                         "ORDER BY seq DESC LIMIT 1",
                                         "ii", first, end),
                                first);
        if (seq < end)
            return seq;
    }
}

int64_t dead_offset_at(struct db *db, int64_t seq)
{
    return db_scalar(db, db_query(db, "SELECT offset FROM dead WHERE seq = ?", "i", seq), -1);
}

int64_t dead_align_cursor(struct db *db, int64_t seq, int64_t offset, bool is_newest_first)
{
    if (offset < 0 || seq < SEQ_RUN || seq > INT64_MAX - SEQ_RUN ||
        dead_offset_at(db, seq) == offset)
        return seq;
    int64_t first = seq - seq % SEQ_RUN, end = first + SEQ_RUN;
    return db_scalar(
        db,
        db_query(db,
                 is_newest_first
                     ? "SELECT min(seq) FROM dead WHERE seq >= ? AND seq < ? AND +offset >= ?"
                     : "SELECT max(seq) FROM dead WHERE seq >= ? AND seq < ? AND +offset <= ?",
                 "iii", first, end, offset),
        is_newest_first ? end : first - 1);
}

struct listed {
    int64_t seq, serial, cause, size;
    struct record_location death;
};

static bool find(struct db *db, const char *name, struct listed *listed)
{
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT seq, serial, cause_id, size, partition, "
                                        "offset FROM dead WHERE id = ? AND name = ?",
                                        "ts", id_in(name), name);
    if (!db_row(db, row))
        return false;
    *listed =
        (struct listed){ db_int(row, 0),
                         db_int(row, 1),
                         db_int(row, 2),
                         db_int(row, 3),
                         { NULL, db_int(row, 4), db_int(row, 5), dead_time_ms(db_int(row, 0)) } };
    db_end(row);
    return true;
}

static void unlist(struct db *db, const char *name, const struct listed *listed)
{
    decision_rows_note_copy(db, name, &listed->death);
    db_run(db, db_query(db, "DELETE FROM dead WHERE seq = ?", "i", listed->seq));
    db_run(db, db_query(db, "DELETE FROM dead_body WHERE serial = ?", "i", listed->serial));
    dead_spans_remove(db, listed->seq);
    uncount_cause(db, listed->cause, listed->size);
}

/* Every instance must point at the same copy, whichever it read first: each trims the others. */
static void add_copy(struct db *db, const char *name, const struct listed *listed,
                     const struct record_location *copy, int64_t copied_ms)
{
    const struct record_location *kept = &listed->death;
    if (copy->partition == kept->partition && copy->offset == kept->offset)
        return;
    bool has_moved =
        db_run(db, db_query(db,
                            "UPDATE dead SET partition = ?2, offset = ?3, copied_ms = ?4 WHERE seq "
                            "= ?1 AND (offset < 0 OR (?5, ?4, partition, offset) > (seq >> 20, "
                            "copied_ms, ?2, ?3))",
                            "iiiii", listed->seq, copy->partition, copy->offset, copied_ms,
                            dead_time_ms(first_seq(copy->timestamp_ms)))) > 0;
    decision_rows_note_copy(db, name, has_moved ? kept : copy);
}

bool dead_add(struct db *db, const char *name, const struct wrapper *wrapper, struct slice bytes,
              const struct record_location *death, int64_t copied_ms)
{
    if (decision_rows_resolve(db, name, death)) {
        decision_rows_note_copy(db, name, death);
        return false;
    }
    struct listed listed;
    bool is_listed = find(db, name, &listed);
    if (is_listed && first_seq(death->timestamp_ms) <= listed.seq) {
        add_copy(db, name, &listed, death, copied_ms);
        return false;
    }
    if (is_listed)
        unlist(db, name, &listed);

    g_autoptr(GString) error = g_string_new(NULL);
    wrapper_last_error(wrapper, error);
    int64_t size = (int64_t)(bytes.size + error->len) + ROW_OVERHEAD_BYTES;
    int64_t cause = count_cause(db, wrapper, size);
    int64_t seq = free_seq(db, death->timestamp_ms, death->partition);
    db_run(db, db_query(db, "INSERT INTO dead_body (crc32, wrapper) VALUES (?, ?)", "ib",
                        (int64_t)slice_crc32(0, bytes), bytes));
    db_run(db,
           db_query(db,
                    "INSERT INTO dead VALUES (?, last_insert_rowid(), ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                    "?, ?, ?, ?)",
                    "iiiiinnittssin", seq, cause, death->partition, death->offset, size,
                    hash_of(wrapper->original.key),
                    wrapper->request_id.size > 0 ? hash_of(wrapper->request_id) : INT64_C(-1),
                    (int64_t)wrapper->dead_reason,
                    slice_cut(wrapper->original.topic, FAILURE_TYPE_MAX), wrapper->group, name,
                    error->str, copied_ms,
                    wrapper->order.is_set ? receipt_key_id(wrapper) : INT64_C(-1)));
    dead_spans_add(db, seq, slice_of_string(error));
    return !is_listed;
}

bool dead_resolve(struct db *db, const char *name, int64_t covers_ms)
{
    struct listed listed;
    if (!find(db, name, &listed) ||
        (listed.death.timestamp_ms > covers_ms && !decision_rows_resolve(db, name, &listed.death)))
        return false;
    unlist(db, name, &listed);
    return true;
}

void dead_add_copy(struct db *db, const char *name, const struct record_location *copy,
                   int64_t copied_ms)
{
    struct listed listed;
    if (find(db, name, &listed))
        add_copy(db, name, &listed, copy, copied_ms);
    else
        decision_rows_note_copy(db, name, copy);
}

static struct sqlite3_stmt *open_body(struct db *db, int64_t serial)
{
    struct sqlite3_stmt *row =
        db_query(db, "SELECT crc32, wrapper FROM dead_body WHERE serial = ?", "i", serial);
    return db_row(db, row) ? row : NULL;
}

bool dead_is_listed(struct db *db, const char *name)
{
    return find(db, name, &(struct listed){ 0 });
}

bool dead_load(struct db *db, const char *name, struct dead_stored *stored)
{
    struct listed listed;
    struct sqlite3_stmt *row = find(db, name, &listed) ? open_body(db, listed.serial) : NULL;
    if (!row)
        return false;
    struct slice bytes = db_checked_slice(db, row, 0);
    if (bytes.data)
        *stored =
            (struct dead_stored){ listed.death, g_string_new_len(bytes.data, (gssize)bytes.size) };
    db_end(row);
    return bytes.data != NULL;
}

char *dead_next_by_offset(struct db *db, struct dead_place *place)
{
    struct sqlite3_stmt *row = db_query(
        db,
        "SELECT offset, seq, max(seq >> 20, copied_ms), name FROM dead WHERE seq = ifnull("
        "(SELECT min(seq) FROM dead WHERE partition = ?1 AND offset = ?2 AND seq > ?3), "
        "(SELECT seq FROM dead WHERE partition = ?1 AND offset > ?2 ORDER BY offset LIMIT 1))",
        "iii", place->partition, place->offset, place->seq);
    if (!db_row(db, row))
        return NULL;
    *place =
        (struct dead_place){ place->partition, db_int(row, 0), db_int(row, 1), db_int(row, 2) };
    char *name = g_strdup(db_text(row, 3));
    db_end(row);
    return name;
}

char *dead_name_by_order_key(struct db *db, int64_t key_id)
{
    struct sqlite3_stmt *row = db_query(
        db, "SELECT name FROM dead WHERE order_key = ? ORDER BY seq DESC LIMIT 1", "i", key_id);
    if (!db_row(db, row))
        return NULL;
    char *name = g_strdup(db_text(row, 0));
    db_end(row);
    return name;
}

void dead_forget_all(struct db *db)
{
    db_run(db, db_query(db, "DELETE FROM dead", ""));
    db_run(db, db_query(db, "DELETE FROM dead_body", ""));
    db_run(db, db_query(db, "DELETE FROM dead_span", ""));
    db_run(db, db_query(db, "DELETE FROM cause", ""));
}

void dead_detach(struct db *db, int32_t partition)
{
    db_run(db, db_query(db, "UPDATE dead SET offset = -1 WHERE partition = ? AND offset >= 0", "i",
                        (int64_t)partition));
    decision_rows_forget_copies(db, partition, INT64_MAX);
}

int64_t dead_lowest_offset(struct db *db, int32_t partition, int64_t limit)
{
    limit = db_scalar(
        db,
        db_query(db,
                 "SELECT min(offset) FROM dead WHERE partition = ? AND offset >= 0 AND offset < ?",
                 "ii", (int64_t)partition, limit),
        limit);

    /* An instance of the last release keeps the copy in the lowest partition, and trims ours. */
    return db_scalar(
        db,
        db_query(db,
                 "SELECT offset FROM dead_copy AS copy WHERE partition = ?1 AND offset "
                 "< ?2 AND EXISTS (SELECT 1 FROM dead WHERE id = substr(copy.name, "
                 "instr(copy.name, '/') + 10) AND name = copy.name AND +partition > ?1) "
                 "ORDER BY offset LIMIT 1",
                 "ii", (int64_t)partition, limit),
        limit);
}

struct dead_totals dead_totals(struct db *db)
{
    struct dead_totals totals = { 0 };
    struct sqlite3_stmt *row = db_query(db, "SELECT sum(count), sum(bytes) FROM cause", "");
    if (db_row(db, row)) {
        totals = (struct dead_totals){ db_int(row, 0), db_int(row, 1) };
        db_end(row);
    }
    return totals;
}

json_t *dead_ends(struct db *db)
{
    json_t *ends = json_array();
    int64_t last = db_scalar(db, db_query(db, "SELECT max(partition) FROM dead", ""), -1);
    for (int64_t partition = 0; partition <= last; partition++) {
        struct sqlite3_stmt *row =
            db_query(db, "SELECT max(offset) FROM dead WHERE partition = ?", "i", partition);
        json_array_append_new(ends, json_integer(db_scalar(db, row, -1) + 1));
    }
    return ends;
}

int64_t dead_latest_ms(struct db *db)
{
    return dead_time_ms(db_scalar(db, db_query(db, "SELECT max(seq) FROM dead", ""), 0));
}

int64_t dead_last_serial(struct db *db)
{
    return db_scalar(db, db_query(db, "SELECT max(serial) FROM dead_body", ""), 0);
}

/* The next ?3 rows that an index has for a condition. With several values to look up, SQLite reads
 * each in order and leaves it at the first row that is not among those, so its work is bounded. The
 * rest of a filter is left to `accepts`, which can stop when the slice is used up. */
#define SCAN(condition, order)                                                                     \
    "SELECT seq, serial, cause_id, partition, offset, name, reason, topic, group_id, error, "      \
    "key_hash, request_id_hash FROM dead WHERE seq IN (SELECT seq FROM dead WHERE " condition      \
    " AND seq > ?1 AND seq < ?2 ORDER BY seq " order " LIMIT ?3) ORDER BY seq " order
#define SCAN_FOR(scan, condition)                                                                  \
    ((scan)->is_newest_first ? SCAN(condition, "DESC") : SCAN(condition, "ASC"))
#define IN_ANY_BATCH                                                                               \
    "batch IN (WITH RECURSIVE batches (n) AS (SELECT min(batch) FROM dead UNION ALL "              \
    "SELECT (SELECT min(batch) FROM dead WHERE batch > n) FROM batches WHERE n IS NOT NULL) "      \
    "SELECT n FROM batches)"
#define FROM_CAUSES                                                                                \
    " FROM cause WHERE id = ?4 OR (?5 IN ('', topic) AND (NOT ?6 OR ?7 = group_id) AND "           \
    "?8 IN (-1, reason))"

/* A filter's times, as the seqs just outside them. */
static int64_t seq_above(const struct filter *filter)
{
    return first_seq(filter->since_ms) - 1;
}

static int64_t seq_below(const struct filter *filter)
{
    return filter->until_ms == NEVER ? INT64_MAX : first_seq(filter->until_ms);
}

static bool tells_causes_apart(const struct filter *filter)
{
    return filter->topic.data || filter->group.data || filter->reason >= 0 ||
           scope_is_limited(filter->scope);
}

/* Binds what SCAN and FROM_CAUSES take. */
static struct sqlite3_stmt *query_causes(const struct dead_scan *scan, const char *sql,
                                         int64_t above, int64_t below)
{
    const struct filter *filter = scan->filter;
    return db_query(scan->db, sql, "iiiititi", above, below, (int64_t)SCAN_ROWS,
                    (int64_t)DEAD_OTHER_CAUSES, filter->topic,
                    (int64_t)(filter->group.data != NULL), filter->group, filter->reason);
}

static struct sqlite3_stmt *query_rows(const struct dead_scan *scan)
{
    const struct filter *filter = scan->filter;
    struct db *db = scan->db;
    int64_t above = seq_above(filter), below = seq_below(filter), limit = SCAN_ROWS;
    if (scan->cursor != 0 && scan->is_newest_first)
        below = MIN(below, scan->cursor);
    else if (scan->cursor != 0)
        above = MAX(above, scan->cursor);

    struct slice id = filter->ref.data ? id_in(filter->ref.data) : filter->id;
    if (id.data)
        return db_query(db, SCAN_FOR(scan, "id = ?4"), "iiit", above, below, limit, id);
    if (filter->request_id.data)
        return db_query(db, SCAN_FOR(scan, IN_ANY_BATCH " AND request_id_hash IN (?4, ?5)"),
                        "iiiii", above, below, limit, hash_of(filter->request_id),
                        quoted_hash_of(filter->request_id));
    if (filter_key_bytes(filter).data)
        return db_query(db, SCAN_FOR(scan, IN_ANY_BATCH " AND key_hash = ?4"), "iiii", above, below,
                        limit, hash_of(filter->key));
    if (filter->cause != 0)
        return db_query(db, SCAN_FOR(scan, "cause_id = ?4"), "iiii", above, below, limit,
                        filter->cause);
    if (tells_causes_apart(filter) &&
        db_scalar(db, query_causes(scan, "SELECT count(*)" FROM_CAUSES, 0, 0), 0) <=
            MERGED_CAUSES_MAX)
        return query_causes(scan, SCAN_FOR(scan, "cause_id IN (SELECT id" FROM_CAUSES ")"), above,
                            below);
    return db_query(db, SCAN_FOR(scan, "TRUE"), "iii", above, below, limit);
}

/* Saves asking the store about each dead letter. NULL if there are too many to list in each slice.
 */
static GHashTable *list_few_edits(struct db *db)
{
    g_autoptr(GPtrArray) names = decision_rows_older(db, DECISION_EDIT, INT64_MAX, SCAN_ROWS);
    if (names->len == SCAN_ROWS)
        return NULL;
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (names->len > 0)
        g_hash_table_add(set, g_ptr_array_steal_index(names, names->len - 1));
    return set;
}

void dead_scan_start(struct dead_scan *scan, struct db *db)
{
    scan->db = db;
    scan->rows = scan->body = NULL;
    scan->rows_left = 0;
    scan->is_finished = false;
    scan->wait_ms = 0;
    scan->edited = scan->filter->text.data ? list_few_edits(db) : NULL;
    scan->deadline_us = clock_steady_us() + SLICE_US;
}

struct slice dead_scan_bytes(struct dead_scan *scan)
{
    if (!scan->body)
        scan->body = open_body(scan->db, scan->letter.serial);
    return scan->body ? db_checked_slice(scan->db, scan->body, 0) : NO_SLICE;
}

static bool has_text(struct dead_scan *scan, const struct record *record)
{
    struct error err;
    enum payload_match match = payload_search(scan->schemas, record, scan->filter->text, &err);
    if (match == PAYLOAD_COMING) {
        scan->wait_ms = SCHEMA_POLL_MS;
    } else if (match == PAYLOAD_UNKNOWN) {
        scan->problem = err;
        scan->guessed += scan->may_guess;
        scan->wait_ms = scan->may_guess ? 0 : REGISTRY_AWAY_MS;
    }
    return match == PAYLOAD_HAS;
}

/* An edit that came after a snapshot must not add to what was counted. */
static bool edit_has_text(struct dead_scan *scan)
{
    if (!scan->filter->text.data ||
        (scan->edited && !g_hash_table_contains(scan->edited, scan->letter.name)))
        return false;
    json_auto_t *edit = decision_rows_get_edit(scan->db, scan->letter.name);
    if (!edit ||
        (scan->snapshot && json_integer_value(json_object_get(edit, "at_ms")) >
                               json_integer_value(json_object_get(scan->snapshot, "at_ms"))))
        return false;
    struct wrapper wrapper;
    bool has =
        edit_load(&wrapper, edit, &(struct error){ "" }) == 0 && has_text(scan, &wrapper.original);
    wrapper_clear(&wrapper);
    return has;
}

static bool accepts_body(struct dead_scan *scan)
{
    struct slice bytes = dead_scan_bytes(scan);
    int64_t guessed = scan->guessed;
    bool is_in_edit = edit_has_text(scan);
    if (scan->wait_ms > 0 ||
        (!is_in_edit && !scan->schemas && !value_may_have_text(bytes, scan->filter->text)))
        return false;
    struct filter others = *scan->filter;
    others.text = NO_SLICE;
    struct wrapper wrapper;
    bool is_accepted = wrapper_decode(&wrapper, bytes, &(struct error){ "" }) == 0 &&
                       filter_accepts_wrapper(&others, &wrapper) &&
                       (is_in_edit || has_text(scan, &wrapper.original));
    wrapper_clear(&wrapper);
    scan->guessed = MIN(scan->guessed, guessed + 1);
    return is_accepted;
}

/* A cause's title is its type and its pattern, which has a # for each number and id. */
static bool has_error(struct dead_scan *scan, const char *error)
{
    const char *wanted = scan->filter->error.data;
    if (strcasestr(error, wanted))
        return true;
    return strpbrk(wanted, DEAD_TITLE_GAPS) &&
           db_scalar(scan->db,
                     db_query(scan->db,
                              "SELECT instr(lower(error_type || ': ' || pattern), lower(?)) FROM "
                              "cause WHERE id = ?",
                              "si", wanted, scan->letter.cause),
                     0) > 0;
}

static bool is_below(const json_t *ends, int64_t partition, int64_t offset)
{
    return offset < json_integer_value(json_array_get(ends, (size_t)partition));
}

/* One that has been copied forward since counts by the place that it had. */
static bool is_in_snapshot(const struct dead_scan *scan)
{
    const struct dead_letter *letter = &scan->letter;
    const json_t *ends = json_object_get(scan->snapshot, "ends");
    if (dead_time_ms(letter->seq) >
        json_integer_value(json_object_get(scan->snapshot, "latest_ms")))
        return false;
    if (is_below(ends, letter->partition, letter->offset))
        return true;
    bool was_below = false;
    struct sqlite3_stmt *row = db_query(
        scan->db,
        "SELECT copy.partition, copy.offset FROM dead CROSS JOIN dead_copy AS copy USING (name) "
        "WHERE seq = ? AND copied_ms > 0",
        "i", letter->seq);
    while (db_row(scan->db, row))
        was_below |= is_below(ends, db_int(row, 0), db_int(row, 1));
    return was_below;
}

static bool accepts(struct dead_scan *scan)
{
    const struct filter *filter = scan->filter;
    struct sqlite3_stmt *row = scan->rows;
    struct dead_letter *letter = &scan->letter;
    letter->serial = db_int(row, 1);
    letter->cause = db_int(row, 2);
    if (letter->serial > scan->last_serial ||
        (filter->cause != 0 && filter->cause != letter->cause) ||
        (filter->reason >= 0 && filter->reason != db_int(row, 6)) ||
        (filter->topic.data && !slice_equal(filter->topic, db_slice(row, 7))) ||
        (filter->group.data && !slice_equal(filter->group, db_slice(row, 8))) ||
        !scope_accepts(filter->scope, db_slice(row, 7), db_slice(row, 8)) ||
        (filter->error.data && !has_error(scan, db_text(row, 9))) ||
        (filter_key_bytes(filter).data && hash_of(filter->key) != db_int(row, 10)) ||
        (filter->request_id.data && hash_of(filter->request_id) != db_int(row, 11) &&
         quoted_hash_of(filter->request_id) != db_int(row, 11)))
        return false;

    letter->partition = db_int(row, 3);
    letter->offset = db_int(row, 4);
    letter->name = db_text(row, 5);
    return filter_accepts(filter->ref, slice_of(letter->name)) &&
           filter_accepts(filter->id, id_in(letter->name)) &&
           (!scan->snapshot || is_in_snapshot(scan)) &&
           (!filter_needs_wrapper(filter) || accepts_body(scan));
}

/* Returns false if the slice is used up first. */
static bool skip_other_errors(struct dead_scan *scan)
{
    const struct filter *filter = scan->filter;
    if (!filter->error.data)
        return true;
    if (scan->cursor == 0)
        scan->cursor = scan->is_newest_first ? MAX(seq_below(filter), 1) : seq_above(filter);
    return dead_spans_skip(scan->db, filter->error.data, scan->is_newest_first, &scan->cursor,
                           scan->deadline_us);
}

bool dead_scan_next(struct dead_scan *scan)
{
    for (bool is_first = scan->letter.seq == 0; is_first || clock_steady_us() < scan->deadline_us;
         is_first = false) {
        g_clear_pointer(&scan->body, db_end);
        if (scan->rows_left == 0) {
            g_clear_pointer(&scan->rows, db_end);
            if (!skip_other_errors(scan))
                return false;
            scan->rows = query_rows(scan);
            scan->rows_left = SCAN_ROWS;
        }
        scan->rows_left--;
        scan->is_finished = !db_row(scan->db, scan->rows);
        if (scan->is_finished)
            return false;
        scan->cursor = scan->letter.seq = db_int(scan->rows, 0);
        if (accepts(scan))
            return true;
        if (scan->wait_ms > 0) {
            dead_scan_step_back(scan);
            break;
        }
    }
    return false;
}

void dead_scan_step_back(struct dead_scan *scan)
{
    scan->cursor += scan->is_newest_first ? 1 : -1;
}

void dead_scan_end(struct dead_scan *scan)
{
    g_clear_pointer(&scan->body, db_end);
    g_clear_pointer(&scan->rows, db_end);
    g_clear_pointer(&scan->edited, g_hash_table_unref);
    scan->letter.seq = 0;
}

double dead_scan_progress(const struct dead_scan *scan)
{
    if (scan->is_finished || scan->cursor == 0)
        return scan->is_finished;
    double share = dead_spans_share_below(scan->db, seq_above(scan->filter),
                                          seq_below(scan->filter), scan->cursor);
    return scan->is_newest_first ? 1 - share : share;
}

bool dead_list_causes(struct db *db, const struct filter *filter, GArray *counts)
{
    if (filter->id.data || filter->ref.data || filter->error.data || filter_needs_wrapper(filter) ||
        (tells_causes_apart(filter) &&
         db_scalar(
             db, db_query(db, "SELECT 1 FROM cause WHERE id = ?", "i", (int64_t)DEAD_OTHER_CAUSES),
             0)))
        return false;

    struct sqlite3_stmt *row =
        db_query(db, "SELECT id, count, topic, group_id, reason FROM cause", "");
    while (db_row(db, row)) {
        struct cause_count count = { db_int(row, 0), db_int(row, 1) };
        if ((filter->cause == 0 || filter->cause == count.cause) &&
            filter_accepts(filter->topic, db_slice(row, 2)) &&
            filter_accepts(filter->group, db_slice(row, 3)) &&
            scope_accepts(filter->scope, db_slice(row, 2), db_slice(row, 3)) &&
            (filter->reason < 0 || filter->reason == db_int(row, 4)))
            g_array_append_val(counts, count);
    }
    return true;
}

#define IN_SPAN " FROM dead WHERE cause_id = ?1 AND seq > ?2 AND seq < ?3"

bool dead_recount_cause(struct db *db, const struct filter *filter, struct cause_count *count,
                        int64_t *cursor)
{
    int64_t cause = count->cause, above = *cursor ? *cursor : seq_above(filter);
    int64_t below = seq_below(filter);
    if (*cursor == 0) {
        int64_t first =
            db_scalar(db, db_query(db, "SELECT min(seq)" IN_SPAN, "iii", cause, above, below), 0);
        int64_t last =
            db_scalar(db, db_query(db, "SELECT max(seq)" IN_SPAN, "iii", cause, above, below), 0);
        *count = (struct cause_count){ cause, 0, dead_time_ms(first), dead_time_ms(last) };
    }
    *cursor = db_scalar(db,
                        db_query(db, "SELECT seq" IN_SPAN " ORDER BY seq LIMIT 1 OFFSET ?4", "iiii",
                                 cause, above, below, (int64_t)COUNT_STRIDE - 1),
                        0);
    count->count +=
        *cursor
            ? COUNT_STRIDE
            : db_scalar(db, db_query(db, "SELECT count(*)" IN_SPAN, "iii", cause, above, below), 0);
    return *cursor == 0;
}

json_t *dead_describe_cause(struct db *db, struct cause_count *count)
{
    struct sqlite3_stmt *row =
        db_query(db,
                 "SELECT topic, group_id, reason, error_type, pattern, "
                 "(SELECT min(seq) FROM dead WHERE cause_id = ?1), "
                 "(SELECT max(seq) FROM dead WHERE cause_id = ?1) FROM cause WHERE id = ?1",
                 "i", count->cause);
    if (!db_row(db, row))
        return NULL;
    if (count->first_ms == 0) {
        count->first_ms = dead_time_ms(db_int(row, 5));
        count->last_ms = dead_time_ms(db_int(row, 6));
    }
    json_t *json = json_pack(
        "{s:o, s:I, s:o, s:o, s:s, s:o, s:o, s:I, s:I}", "id",
        json_sprintf("%012" PRIx64, count->cause), "count", (json_int_t)count->count, "topic",
        json_text(db_slice(row, 0)), "group", json_text(db_slice(row, 1)), "reason",
        dead_reason_name((uint32_t)db_int(row, 2)), "error_type", json_text(db_slice(row, 3)),
        "error_pattern", json_text(db_slice(row, 4)), "first_seen_ms", (json_int_t)count->first_ms,
        "last_seen_ms", (json_int_t)count->last_ms);
    db_end(row);
    return json;
}
