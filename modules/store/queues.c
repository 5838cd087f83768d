#include "store/queues.h"

#include <inttypes.h>

struct route_name route_name_of(const struct wrapper *wrapper)
{
    if (wrapper->dead_reason != DEAD_UNSPECIFIED)
        return ROUTE_NAME_DEAD;
    struct slice source = wrapper->original.topic, target = wrapper_target(wrapper);
    int traits = wrapper->order.is_follower      ? ROUTE_FOLLOWERS
                 : wrapper->outage.failures > 0  ? ROUTE_GATED
                 : wrapper->schedule_id.size > 0 ? ROUTE_SCHEDULED
                                                 : 0;
    return (struct route_name){ is_topic_name(source) ? source : target, wrapper->group, target,
                                traits | (wrapper->order.is_set ? ROUTE_ORDERED : 0),
                                traits == ROUTE_GATED ? wrapper_dependency(wrapper) : NO_SLICE };
}

int64_t queues_id(int64_t lineage, const struct route_name *route)
{
    /* A topic's name has no space in it. */
    g_autofree char *name =
        g_strdup_printf("%" PRId64 " %d %.*s %.*s %zu %.*s%.*s", lineage, route->traits,
                        SLICE_ARGS(route->source), SLICE_ARGS(route->target), route->group.size,
                        SLICE_ARGS(route->group), SLICE_ARGS(route->dependency));
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    digest[14] = '\0';

    /* Records come and go a partition at a time, so a log's queues stand together, on few pages. */
    return (lineage & 0x3f) << 57 | (g_ascii_strtoll(digest, NULL, 16) + 1);
}

void queues_put(struct db *db, int64_t lineage, const struct route_name *route)
{
    db_run(db, db_query(db, "REPLACE INTO queue VALUES (?, ?, ?, ?, ?, ?, ?)", "iitttit",
                        queues_id(lineage, route), lineage, route->source, route->group,
                        route->target, (int64_t)route->traits, route->dependency));
}

void queues_remove(struct db *db, int64_t id)
{
    db_run(db, db_query(db, "DELETE FROM queue WHERE id = ?", "i", id));
    db_run(db, db_query(db, "DELETE FROM schedule WHERE queue_id = ?", "i", id));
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
                   "SELECT id, lineage, source, group_id, target, traits, dependency, "
                   "lineage IN (SELECT lineage FROM log) FROM queue",
                   "");
    while (db_row(db, row)) {
        const struct route_name route = { db_slice(row, 2), db_slice(row, 3), db_slice(row, 4),
                                          (int)db_int(row, 5), db_slice(row, 6) };
        if (queues_id(db_int(row, 1), &route) == db_int(row, 0) && db_int(row, 7))
            visitor->queue(context, db_int(row, 1), &route);
        else
            db_note_damage(db, "a queue does not match its id");
    }
}
