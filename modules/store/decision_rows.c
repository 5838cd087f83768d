#include "store/decision_rows.h"

#define IS_NAMED "kind = ?1 AND tail = substr(?2, instr(?2, '/') + 10) AND name = ?2"

/* Finds the decision of another kind that has the same name as `decision`. */
#define OTHER(kind)                                                                                \
    "SELECT 1 FROM decision AS other WHERE other.kind = " kind                                     \
    " AND other.tail = decision.tail AND other.name = decision.name"

void decision_rows_put(struct db *db, const struct decision_row *row, struct slice value,
                       const struct record_location *where)
{
    /* The decision that this one replaces may name another copy. */
    if (row->kind == DECISION_RESOLVED)
        db_run(db,
               db_query(db,
                        "INSERT OR IGNORE INTO dead_copy SELECT partition, offset, name FROM "
                        "decision WHERE " IS_NAMED " AND (partition, offset) != (?3, ?4)",
                        "isii", (int64_t)row->kind, row->name, where->partition, where->offset));
    db_run(db, db_query(db, "REPLACE INTO decision VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        "isibsiiiii", (int64_t)row->kind, row->name, (int64_t)slice_crc32(0, value),
                        value, where->topic, where->partition, where->offset, where->timestamp_ms,
                        row->covers_ms, row->written_ms));
}

void decision_rows_remove(struct db *db, enum decision_kind kind, const char *name)
{
    db_run(db, db_query(db, "DELETE FROM decision WHERE " IS_NAMED, "is", (int64_t)kind, name));
}

void decision_rows_forget_all(struct db *db)
{
    db_run(db, db_query(db, "DELETE FROM decision", ""));
    db_run(db, db_query(db, "DELETE FROM dead_copy", ""));
    db_run(db, db_query(db, "DELETE FROM job", ""));
}

void decision_rows_doubt(struct db *db, enum decision_kind kind, const char *name)
{
    db_run(db, db_query(db, "UPDATE decision SET written_ms = 0 WHERE " IS_NAMED, "is",
                        (int64_t)kind, name));
}

void decision_rows_doubt_all(struct db *db)
{
    db_run(db, db_query(db, "UPDATE decision SET written_ms = 0", ""));
}

int64_t decision_rows_covers_ms(struct db *db, enum decision_kind kind, const char *name)
{
    return db_scalar(
        db,
        db_query(db, "SELECT covers_ms FROM decision WHERE " IS_NAMED, "is", (int64_t)kind, name),
        ABSENT);
}

bool decision_rows_have_any(struct db *db, enum decision_kind kind)
{
    return db_scalar(db, db_query(db, "SELECT 1 FROM decision WHERE kind = ?", "i", (int64_t)kind),
                     0);
}

static json_t *value_in(struct db *db, struct sqlite3_stmt *row, int column)
{
    return decision_parse(db_checked_slice(db, row, column), &(struct record_location){ 0 });
}

static json_t *first_value(struct db *db, struct sqlite3_stmt *row)
{
    if (!db_row(db, row))
        return NULL;
    json_t *value = value_in(db, row, 0);
    db_end(row);
    return value;
}

json_t *decision_rows_get(struct db *db, enum decision_kind kind, const char *name)
{
    return first_value(db, db_query(db, "SELECT crc32, value FROM decision WHERE " IS_NAMED, "is",
                                    (int64_t)kind, name));
}

json_t *decision_rows_list(struct db *db, enum decision_kind kind, int64_t limit)
{
    json_t *list = json_object();
    struct sqlite3_stmt *row =
        db_query(db, "SELECT name, crc32, value FROM decision WHERE kind = ? ORDER BY name LIMIT ?",
                 "ii", (int64_t)kind, limit);
    while (db_row(db, row))
        json_object_set_new(list, db_text(row, 0), value_in(db, row, 1));
    return list;
}

GHashTable *decision_rows_names(struct db *db, enum decision_kind kind)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct sqlite3_stmt *row =
        db_query(db, "SELECT name FROM decision WHERE kind = ?", "i", (int64_t)kind);
    while (db_row(db, row))
        g_hash_table_add(names, g_strdup(db_text(row, 0)));
    return names;
}

GPtrArray *decision_rows_older(struct db *db, enum decision_kind kind, int64_t before_ms,
                               int64_t limit)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct sqlite3_stmt *row =
        db_query(db, "SELECT name FROM decision WHERE kind = ? AND covers_ms < ? LIMIT ?", "iii",
                 (int64_t)kind, before_ms, limit);
    while (db_row(db, row))
        g_ptr_array_add(names, g_strdup(db_text(row, 0)));
    return names;
}

json_t *decision_rows_last_resolution(struct db *db, struct slice id)
{
    return first_value(db, db_query(db,
                                    "SELECT crc32, value FROM decision WHERE kind = ? AND tail = ? "
                                    "ORDER BY covers_ms DESC",
                                    "it", (int64_t)DECISION_RESOLVED, id));
}

bool decision_rows_resolve(struct db *db, const char *name, const struct record_location *death)
{
    /* One that does not say when its record died covers that record whatever the clocks were. */
    return db_scalar(db,
                     db_query(db,
                              "SELECT covers_ms >= ?3 OR (record_ms, partition, offset) = "
                              "(0, ?4, ?5) FROM decision WHERE " IS_NAMED,
                              "isiii", (int64_t)DECISION_RESOLVED, name, death->timestamp_ms,
                              death->partition, death->offset),
                     0);
}

bool decision_rows_have_edit(struct db *db, const char *name)
{
    return db_scalar(db,
                     db_query(db,
                              "SELECT 1 FROM decision WHERE " IS_NAMED " AND NOT EXISTS (" OTHER(
                                  "?3") " AND other.covers_ms >= "
                                        "iif(decision.record_ms, decision.record_ms, "
                                        "decision.covers_ms))",
                              "isi", (int64_t)DECISION_EDIT, name, (int64_t)DECISION_RESOLVED),
                     0);
}

void decision_rows_note_copy(struct db *db, const char *name, const struct record_location *where)
{
    db_run(db, db_query(db,
                        "REPLACE INTO dead_copy SELECT ?3, ?4, ?2 WHERE ?4 >= 0 AND NOT EXISTS "
                        "(SELECT 1 FROM decision WHERE " IS_NAMED
                        " AND partition = ?3 AND offset = ?4)",
                        "isii", (int64_t)DECISION_RESOLVED, name, where->partition, where->offset));
}

void decision_rows_forget_copies(struct db *db, int32_t partition, int64_t below)
{
    db_run(db, db_query(db, "DELETE FROM dead_copy WHERE partition = ? AND offset < ?", "ii",
                        (int64_t)partition, below));
}

static void clear_row(void *row)
{
    g_free(((struct decision_row *)row)->name);
}

static GArray *collect(struct db *db, struct sqlite3_stmt *row)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct decision_row));
    g_array_set_clear_func(rows, clear_row);
    while (db_row(db, row)) {
        struct decision_row found = { (enum decision_kind)db_int(row, 0), g_strdup(db_text(row, 1)),
                                      db_int(row, 2), db_int(row, 3) };
        g_array_append_val(rows, found);
    }
    return rows;
}

#define COLLECT "SELECT kind, name, covers_ms, written_ms FROM decision WHERE "

GArray *decision_rows_spent(struct db *db, const struct record_location *below, int64_t limit)
{
    /* An edit goes before the decision that voids it, or a later death would inherit it. */
    return collect(db, db_query(db,
                                COLLECT "topic = ?1 AND partition = ?2 AND offset < ?3 AND "
                                        "NOT EXISTS (SELECT 1 FROM dead_copy WHERE name = "
                                        "decision.name) AND NOT EXISTS (SELECT 1 FROM dead WHERE "
                                        "id = decision.tail AND name = decision.name) AND "
                                        "(kind = ?5 OR NOT EXISTS (" OTHER("?5") ")) LIMIT ?4",
                                "siiii", below->topic, below->partition, below->offset, limit,
                                (int64_t)DECISION_EDIT));
}

GArray *decision_rows_written(struct db *db, int64_t from_ms, int64_t until_ms, int64_t limit)
{
    return collect(db, db_query(db, COLLECT "written_ms >= ? AND written_ms < ? LIMIT ?", "iii",
                                from_ms, until_ms, limit));
}
