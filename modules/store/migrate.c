#include "store/migrate.h"

#include "store/dead.h"

/* Version 1 kept no timestamps, and passed over a death that came after its decision. So both
 * topics are read again, from the same witnesses. Every row stays: it may be the last copy. */
static const char *const dead_letters_to_2[] = {
    "ALTER TABLE bookmark RENAME TO read_position",
    "ALTER TABLE read_position RENAME position TO next",
    "ALTER TABLE read_position RENAME anchor_offset TO witness_offset",
    "ALTER TABLE read_position RENAME anchor_fingerprint TO witness_fingerprint",
    "UPDATE read_position SET next = 0",

    "ALTER TABLE decision ADD record_ms INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE decision ADD covers_ms INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE decision ADD written_ms INTEGER NOT NULL DEFAULT 0",
    ("UPDATE decision SET covers_ms = ifnull(json_extract(CAST(value AS TEXT), '$.at_ms'), 0) "
     "WHERE json_valid(CAST(value AS TEXT))"),
    "CREATE INDEX decision_by_age ON decision (written_ms)",

    "ALTER TABLE dead ADD copied_ms INTEGER NOT NULL DEFAULT 0",

    "CREATE TABLE snapshot (id INTEGER PRIMARY KEY, last_serial INTEGER NOT NULL)",
    "ALTER TABLE job ADD done INTEGER NOT NULL DEFAULT 0",
    ("UPDATE job SET done = ifnull(state ->> 'done', 0), state = json_set(json_remove(state, "
     "'$.order'), '$.spec', state -> 'order', '$.last_serial', state ->> '$.order.snapshot', "
     "'$.counted_at_ms', state ->> 'created_at_ms', '$.mark', (random() & 0xfffffffffffff) | 1) "
     "WHERE json_valid(state)"),
    NULL,
};

static void run_all(struct db *db, const char *const *statements)
{
    for (; *statements; statements++)
        db_run(db, db_query(db, *statements, ""));
}

void migrate_to_2(struct db *db)
{
    run_all(db, dead_letters_to_2);
    dead_regroup(db);
    db_run(db, db_query(db, "PRAGMA user_version = 2", ""));
}
