#include "store/decisions.h"

#define IS_NAMED "kind = ?1 AND tail = substr(?2, instr(?2, '/') + 10) AND name = ?2"

struct bookmark bookmarks_get(struct db *db, const char *topic, int32_t partition)
{
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT position, anchor_offset, anchor_fingerprint "
                                        "FROM bookmark WHERE topic = ? AND partition = ?",
                                        "si", topic, (int64_t)partition);
    if (!db_row(db, row))
        return BOOKMARK_AT(0);
    struct bookmark bookmark = { db_int(row, 0), { db_int(row, 1), db_int(row, 2) } };
    db_end(row);
    return bookmark;
}

void bookmarks_put(struct db *db, const char *topic, int32_t partition, struct bookmark bookmark)
{
    db_run(db, db_query(db, "REPLACE INTO bookmark VALUES (?, ?, ?, ?, ?)", "siiii", topic,
                        (int64_t)partition, bookmark.position, bookmark.anchor.offset,
                        bookmark.anchor.fingerprint));
}

void decisions_put(struct db *db, enum decision_kind kind, const char *name, struct slice value,
                   const struct record_location *where)
{
    db_run(db, db_query(db, "REPLACE INTO decision VALUES (?, ?, ?, ?, ?, ?, ?)", "isibsii",
                        (int64_t)kind, name, (int64_t)slice_crc32(0, value), value, where->topic,
                        where->partition, where->offset));
}

void decisions_remove(struct db *db, enum decision_kind kind, const char *name)
{
    db_run(db, db_query(db, "DELETE FROM decision WHERE " IS_NAMED, "is", (int64_t)kind, name));
}

bool decisions_has(struct db *db, enum decision_kind kind, const char *name)
{
    return db_scalar(
        db, db_query(db, "SELECT 1 FROM decision WHERE " IS_NAMED, "is", (int64_t)kind, name), 0);
}

bool decisions_has_any(struct db *db, enum decision_kind kind)
{
    return db_scalar(db, db_query(db, "SELECT 1 FROM decision WHERE kind = ?", "i", (int64_t)kind),
                     0);
}

static json_t *value_in(struct db *db, struct sqlite3_stmt *row, int column)
{
    return decision_parse(db_checked_slice(db, row, column), &(struct record_location){ 0 });
}

json_t *decisions_get(struct db *db, enum decision_kind kind, const char *name)
{
    struct sqlite3_stmt *row = db_query(db, "SELECT crc32, value FROM decision WHERE " IS_NAMED,
                                        "is", (int64_t)kind, name);
    if (!db_row(db, row))
        return NULL;
    json_t *value = value_in(db, row, 0);
    db_end(row);
    return value;
}

json_t *decisions_list(struct db *db, enum decision_kind kind, int64_t limit)
{
    json_t *list = json_object();
    struct sqlite3_stmt *row =
        db_query(db, "SELECT name, crc32, value FROM decision WHERE kind = ? ORDER BY name LIMIT ?",
                 "ii", (int64_t)kind, limit);
    while (db_row(db, row))
        json_object_set_new(list, db_text(row, 0), value_in(db, row, 1));
    return list;
}

void decisions_note_copy(struct db *db, const char *name, const struct record_location *where)
{
    db_run(db, db_query(db,
                        "REPLACE INTO dead_copy SELECT ?3, ?4, ?2 WHERE NOT EXISTS (SELECT 1 FROM "
                        "decision WHERE " IS_NAMED " AND partition = ?3 AND offset = ?4)",
                        "isii", (int64_t)DECISION_RESOLVED, name, where->partition, where->offset));
}

void decisions_forget_copies(struct db *db, int32_t partition, int64_t below)
{
    db_run(db, db_query(db, "DELETE FROM dead_copy WHERE partition = ? AND offset < ?", "ii",
                        (int64_t)partition, below));
}

void decisions_below(struct db *db, const struct record_location *where, int64_t limit,
                     GPtrArray *keys)
{
    struct sqlite3_stmt *row =
        db_query(db,
                 "SELECT kind, name FROM decision WHERE topic = ? AND "
                 "partition = ? AND offset < ? AND NOT EXISTS "
                 "(SELECT 1 FROM dead_copy WHERE name = decision.name) LIMIT ?",
                 "siii", where->topic, where->partition, where->offset, limit);
    while (db_row(db, row))
        g_ptr_array_add(keys, decision_key((enum decision_kind)db_int(row, 0), db_text(row, 1)));
}

void decisions_forget_all(struct db *db)
{
    db_run(db, db_query(db, "DELETE FROM decision", ""));
    db_run(db, db_query(db, "DELETE FROM dead_copy", ""));
    db_run(db, db_query(db, "DELETE FROM bookmark", ""));
}
