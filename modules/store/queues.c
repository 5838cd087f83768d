#include "store/queues.h"

#include <inttypes.h>

struct route_name route_name_of(const struct wrapper *wrapper)
{
    if (wrapper->dead_reason != DEAD_UNSPECIFIED)
        return (struct route_name){ .is_dead = true };
    struct slice source = wrapper->original.topic, target = wrapper_target(wrapper);
    return (struct route_name){ is_topic_name(source) ? source : target, wrapper->group, target };
}

int64_t queues_id(int64_t lineage, const struct route_name *route)
{
    /* Only the group can have a space in it. */
    g_autofree char *name = g_strdup_printf("%" PRId64 " %d %.*s %.*s %.*s", lineage,
                                            route->is_dead, SLICE_ARGS(route->source),
                                            SLICE_ARGS(route->target), SLICE_ARGS(route->group));
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    digest[15] = '\0';
    return g_ascii_strtoll(digest, NULL, 16) + 1;
}

void queues_put(struct db *db, int64_t lineage, const struct route_name *route)
{
    db_run(db, db_query(db, "REPLACE INTO queue VALUES (?, ?, ?, ?, ?, ?)", "iittti",
                        queues_id(lineage, route), lineage, route->source, route->group,
                        route->target, (int64_t)route->is_dead));
}

void queues_remove(struct db *db, int64_t id)
{
    db_run(db, db_query(db, "DELETE FROM queue WHERE id = ?", "i", id));
}

void queues_put_log(struct db *db, const struct account *account, int64_t writer)
{
    g_autofree char *text = progress_entry_format(&(struct progress_entry){ *account, writer });
    db_run(db, db_query(db, "REPLACE INTO log VALUES (?, ?, ?)", "iib", account->lineage,
                        (int64_t)slice_crc32(0, slice_of(text)), slice_of(text)));
}

void queues_remove_log(struct db *db, int64_t lineage)
{
    db_run(db, db_query(db, "DELETE FROM log WHERE lineage = ?", "i", lineage));
}

void queues_visit(struct db *db, const struct queue_visitor *visitor, void *context)
{
    struct sqlite3_stmt *row = db_query(db, "SELECT crc32, account FROM log", "");
    while (db_row(db, row)) {
        struct progress_entry entry;
        if (progress_entry_parse(&entry, db_checked_slice(db, row, 0)))
            visitor->log(context, &entry.account, entry.writer);
        else
            db_note_damage(db, "the account of a partition cannot be read");
        progress_entry_clear(&entry);
    }

    row = db_query(db,
                   "SELECT id, lineage, source, group_id, target, is_dead, "
                   "lineage IN (SELECT lineage FROM log) FROM queue",
                   "");
    while (db_row(db, row)) {
        const struct route_name route = { db_slice(row, 2), db_slice(row, 3), db_slice(row, 4),
                                          db_int(row, 5) };
        if (queues_id(db_int(row, 1), &route) == db_int(row, 0) && db_int(row, 6))
            visitor->queue(context, db_int(row, 1), &route);
        else
            db_note_damage(db, "a queue does not match its id");
    }
}
