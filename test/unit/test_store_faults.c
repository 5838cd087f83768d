/* The store on a disk that fails, and with a file that is damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>
#include <sqlite3.h>

#include "base/units.h"
#include "cluster/decisions.h"
#include "faulty_disk.h"
#include "store/blocks.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/file.h"
#include "store/queues.h"
#include "store_changes.h"

enum { PAGE_BYTES = 16384 };

static const struct fault {
    int code;
    bool lasts;
} faults[] = { { SQLITE_FULL, false }, { SQLITE_IOERR_WRITE, true } };

/* The tests run in a folder of their own, so the files' names are short. */
static int enter_folder(void **state)
{
    *state = g_dir_make_tmp("retryd-store-XXXXXX", NULL);
    return *state ? g_chdir(*state) : -1;
}

static void remove_files(const char *glob)
{
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        if (g_pattern_match_simple(glob, name))
            assert_int_equal(g_unlink(name), 0);
    }
}

static int leave_folder(void **state)
{
    g_autofree char *folder = *state;
    remove_files("*");
    return g_chdir("/") | g_rmdir(folder);
}

/* NULL if there is no such file. */
static GBytes *read_file(const char *name)
{
    char *bytes = NULL;
    gsize size = 0;
    return g_file_get_contents(name, &bytes, &size, NULL) ? g_bytes_new_take(bytes, size) : NULL;
}

static void write_file(const char *name, const void *bytes, size_t size)
{
    assert_true(
        g_file_set_contents_full(name, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/* Copies a store as a killed process would leave it. */
static void copy_store(const char *from, const char *to)
{
    g_autofree char *glob = g_strconcat(to, "*", NULL);
    remove_files(glob);
    for (int i = 0; i < 2; i++) {
        g_autofree char *old = g_strconcat(from, i ? "-wal" : "", NULL);
        g_autofree char *new = g_strconcat(to, i ? "-wal" : "", NULL);
        g_autoptr(GBytes) bytes = read_file(old);
        if (bytes && g_bytes_get_size(bytes) > 0)
            write_file(new, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    }
}

/* What was set aside of live.db, or NULL. */
static GBytes *read_aside(void)
{
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        if (g_regex_match_simple("^live\\.db\\.corrupt-\\d+$", name, 0, 0))
            return read_file(name);
    }
    return NULL;
}

static struct db *open_store(const char *name)
{
    struct error err;
    struct db *db = store_open(name, GIB, &err);
    if (!db)
        fail_msg("%s", err.text);
    return db;
}

static uint32_t add_rows(uint32_t crc, sqlite3 *sqlite, const char *table)
{
    g_autofree char *sql =
        g_strconcat("SELECT * FROM ", table,
                    g_str_equal(table, "counter") ? " WHERE name NOT LIKE '%_mark'" : "", NULL);
    sqlite3_stmt *row = NULL;
    assert_int_equal(sqlite3_prepare_v2(sqlite, sql, -1, &row, NULL), SQLITE_OK);
    while (sqlite3_step(row) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(row); i++)
            crc = slice_crc32(slice_crc32(crc, slice_of(table)), db_slice(row, i));
    }
    assert_int_equal(sqlite3_finalize(row), SQLITE_OK);
    return crc;
}

/* A checksum of every row that has been committed, and of SQLite's verdict on the file. */
static uint32_t contents_of(const char *name)
{
    sqlite3 *sqlite = NULL;
    sqlite3_stmt *tables = NULL;
    assert_int_equal(sqlite3_open(name, &sqlite), SQLITE_OK);
    sqlite3_prepare_v2(sqlite, "SELECT name FROM sqlite_master WHERE type = 'table'", -1, &tables,
                       NULL);
    uint32_t crc = add_rows(0, sqlite, "pragma_integrity_check");
    while (sqlite3_step(tables) == SQLITE_ROW)
        crc = add_rows(crc, sqlite, db_text(tables, 0));
    sqlite3_finalize(tables);
    sqlite3_close(sqlite);
    return crc;
}

static void make_change(const char *name, const struct store_change *change)
{
    struct db *db = open_store(name);
    assert_int_equal(change->make(db, &(struct error){ "" }), 0);
    store_close(db);
}

/* Makes the change to a copy of before.db on a failing disk. Returns whether the fault struck. */
static bool try_change(const struct store_change *change, const struct fault *fault, int nth,
                       uint32_t before, uint32_t after)
{
    struct error err;
    copy_store("before.db", "live.db");
    struct db *db = open_store("live.db");
    faulty_disk_fail(nth, fault->code, fault->lasts);
    int rc = change->make(db, &err);
    bool has_struck = faulty_disk_mend();

    if (contents_of("live.db") != (rc == 0 ? after : before))
        fail_msg("\"%s\" is half done after write %d got %d", change->name, nth, fault->code);
    copy_store("live.db", "killed.db");
    uint32_t killed = contents_of("killed.db");
    assert_true(killed == after || (rc != 0 && killed == before));

    if (rc != 0) {
        assert_true(has_struck);
        assert_non_null(strstr(err.text, fault->code == SQLITE_FULL ? "full" : "I/O error"));
        assert_int_equal(change->make(db, &err), 0);
    }
    store_close(db);
    assert_int_equal(contents_of("live.db"), after);
    return has_struck;
}

static void test_a_change_is_all_or_nothing_whichever_write_fails(void **state)
{
    int count = 0;
    store_close(open_store("before.db"));
    for (const struct store_change *change = store_changes; change->name; change++) {
        copy_store("before.db", "after.db");
        make_change("after.db", change);
        uint32_t before = contents_of("before.db"), after = contents_of("after.db");
        assert_int_not_equal(before, after);

        for (const struct fault *fault = faults; fault < faults + G_N_ELEMENTS(faults); fault++) {
            int nth = 1;
            for (; try_change(change, fault, nth, before, after); nth += change->stride)
                count++;
            assert_true(nth > 1);
        }
        copy_store("after.db", "before.db");
    }
    print_message("%d failed writes\n", count);
}

static void test_creating_and_closing_survive_any_failed_write(void **state)
{
    make_change("after.db", &store_changes[0]);
    uint32_t after = contents_of("after.db");
    for (const struct fault *fault = faults; fault < faults + G_N_ELEMENTS(faults); fault++) {
        int nth = 0;
        for (bool has_struck = true; has_struck;) {
            remove_files("live.db*");
            faulty_disk_fail(++nth, fault->code, fault->lasts);
            store_close(store_open("live.db", GIB, &(struct error){ "" }));
            has_struck = faulty_disk_mend();

            make_change("live.db", &store_changes[0]);
            assert_int_equal(contents_of("live.db"), after);
            assert_null(read_aside());
        }
        assert_true(nth > 1);
    }
}

static GBytes *make_used_store(void)
{
    for (int i = 0; i < 7; i++)
        make_change("live.db", &store_changes[i]);
    return read_file("live.db");
}

struct contents {
    struct db *db;
    int logs, queues;
    int64_t queue_ids[2], records;
};

static void see_log(void *contents, const struct account *account, int64_t writer)
{
    ((struct contents *)contents)->logs++;
}

static void see_queue(void *context, int64_t lineage, const struct route_name *route)
{
    struct contents *contents = context;
    assert_true(contents->queues < 2);
    contents->queue_ids[contents->queues++] = queues_id(lineage, route);
}

/* Reads what waits as the service does. Every record must be as it was stored. */
static struct contents read_waiting(struct db *db)
{
    struct contents contents = { db };
    queues_visit(db, &(struct queue_visitor){ see_log, see_queue }, &contents);
    for (int i = 0; i < contents.queues; i++) {
        struct block block = { block_key_before(contents.queue_ids[i], 0, 0) };
        while (blocks_next(db, block.key, &block) && blocks_load(db, &block)) {
            for (size_t r = 0; r < block.count; r++, contents.records++)
                assert_string_equal(block.records[r].wrapper.data, "payload");
            blocks_unload(&block);
        }
    }
    return contents;
}

/* Returns whether all went well. */
static bool read_all(void)
{
    struct error err;
    struct db *db = open_store("live.db");
    read_waiting(db);
    db_run(db, db_query(db, "SELECT max(error) FROM dead UNION SELECT max(wrapper) FROM dead_body",
                        ""));
    bool is_readable = db_check(db, &err) == 0;
    assert_int_equal(db_is_corrupt(db), !is_readable);
    store_close(db);
    return is_readable;
}

/* Opening writes the file's header and its mark, which are on two pages. */
static void check_set_aside(const char *bytes, size_t size)
{
    g_autoptr(GBytes) aside = read_aside();
    assert_non_null(aside);
    assert_int_equal(g_bytes_get_size(aside), size);
    int changed = 0;
    for (size_t at = 0; at < size; at += PAGE_BYTES)
        changed += memcmp((const char *)g_bytes_get_data(aside, NULL) + at, bytes + at,
                          MIN(PAGE_BYTES, size - at)) != 0;
    assert_true(changed <= 2);
    assert_true(read_all());
}

static void test_a_store_copied_in_use_keeps_only_its_proven_blocks(void **state)
{
    g_bytes_unref(make_used_store());
    struct db *db = open_store("live.db");
    int64_t letters = dead_totals(db).count;
    assert_true(letters > 0);
    copy_store("live.db", "copy.db");
    copy_store("live.db", "torn.db");
    store_close(db);
    copy_store("live.db", "closed.db");

    g_autoptr(GBytes) torn = read_file("torn.db");
    gsize size = 0;
    char *bytes = (char *)g_bytes_get_data(torn, &size);
    for (char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), "payload", 7)); at += 7)
        *at = 'P';
    write_file("torn.db", bytes, size);

    const struct {
        const char *name;
        int64_t records, dead_letters;
    } copies[] = { { "closed.db", 20, letters }, { "copy.db", 20, 0 }, { "torn.db", 0, 0 } };
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        db = open_store(copies[i].name);
        assert_int_equal(read_waiting(db).records, copies[i].records);
        assert_int_equal(dead_totals(db).count, copies[i].dead_letters);
        assert_int_equal(db_check(db, &(struct error){ "" }), 0);
        store_close(db);
    }
    assert_null(read_file("copy.db.untrusted"));
}

static void test_a_file_cut_short_is_set_aside_whole(void **state)
{
    g_autoptr(GBytes) used = make_used_store();
    const size_t sizes[] = { 50, 4096, PAGE_BYTES, g_bytes_get_size(used) - PAGE_BYTES };
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        remove_files("live.db*");
        write_file("live.db", g_bytes_get_data(used, NULL), sizes[i]);
        read_all();
        check_set_aside(g_bytes_get_data(used, NULL), sizes[i]);
    }
}

static void test_whichever_page_is_ruined_the_file_is_kept(void **state)
{
    g_autoptr(GBytes) used = make_used_store();
    size_t size = g_bytes_get_size(used), noticed = 0;
    for (size_t at = 0; at < size; at += PAGE_BYTES) {
        g_autofree char *ruined = g_memdup2(g_bytes_get_data(used, NULL), size);
        memset(ruined + at, 0xA5, PAGE_BYTES);
        remove_files("live.db*");
        write_file("live.db", ruined, size);

        bool is_readable = read_all();
        g_autoptr(GBytes) aside = read_aside(), kept = read_file("live.db");
        if (aside || !is_readable) {
            check_set_aside(ruined, size);
            noticed++;
        } else {
            assert_memory_equal((const char *)g_bytes_get_data(kept, NULL) + at, ruined + at,
                                PAGE_BYTES);
        }
    }
    assert_true(noticed >= 6); /* The schema, logs, queues, blocks and the two tables above. */
}

static void test_a_failed_lookup_of_a_cancellation_is_no_answer(void **state)
{
    struct instance instance = { &(struct config){ .state_topic = "state" },
                                 .db = open_store("live.db") };
    const struct wrapper wrapper = { .id = slice_of("one") };
    g_autofree char *name = decision_attempt_name(&wrapper);
    decision_rows_put(instance.db, &(struct decision_row){ DECISION_CANCEL, name, 100 },
                      slice_of("{}"), &(struct record_location){ .topic = "tier" });
    struct error err;
    struct decisions *decisions = decisions_open(&instance, NULL, NULL, &err);
    assert_int_equal(decisions_cancel_covers(decisions, &wrapper, 100), 1);
    assert_int_equal(decisions_cancel_covers(decisions, &wrapper, 101), 0);

    db_execute(instance.db, "DROP TABLE decision");
    assert_int_equal(decisions_cancel_covers(decisions, &wrapper, 100), -1);
    assert_int_equal(db_check(instance.db, &err), -1);
    decisions_close(decisions);
    store_close(instance.db);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_a_change_is_all_or_nothing_whichever_write_fails),
        IN_FOLDER(test_creating_and_closing_survive_any_failed_write),
        IN_FOLDER(test_a_store_copied_in_use_keeps_only_its_proven_blocks),
        IN_FOLDER(test_a_file_cut_short_is_set_aside_whole),
        IN_FOLDER(test_whichever_page_is_ruined_the_file_is_kept),
        IN_FOLDER(test_a_failed_lookup_of_a_cancellation_is_no_answer),
    };
    faulty_disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
