#include "store/erasure_rows.h"

#include "wire/decision.h"

GPtrArray *erasure_rows_next_edits(struct db *db, int64_t *cursor, int64_t limit)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct sqlite3_stmt *row = db_query(
        db, "SELECT rowid, name FROM decision WHERE +kind = ? AND rowid > ? ORDER BY rowid LIMIT ?",
        "iii", (int64_t)DECISION_EDIT, *cursor, limit);
    while (db_row(db, row)) {
        *cursor = db_int(row, 0);
        g_ptr_array_add(names, g_strdup(db_text(row, 1)));
    }
    return names;
}

int64_t erasure_rows_resolved_end(struct db *db, const char *topic, int32_t partition,
                                  int64_t limit)
{
    return db_scalar(
        db,
        db_query(
            db,
            "SELECT 1 + max(ifnull((SELECT offset FROM decision WHERE topic = ?1 AND partition "
            "= ?2 AND offset < ?3 AND +kind = ?4 ORDER BY offset DESC LIMIT 1), -1), "
            "ifnull((SELECT max(offset) FROM dead_copy WHERE partition = ?2 AND offset < ?3), "
            "-1))",
            "siii", topic, (int64_t)partition, limit, (int64_t)DECISION_RESOLVED),
        0);
}

char **erasure_rows_set_aside(const struct db *db)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autofree char *folder = g_path_get_dirname(db_path(db));
    g_autofree char *start = g_strconcat(db_path(db), ".corrupt-", NULL);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_prefix(path, start))
            g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}
