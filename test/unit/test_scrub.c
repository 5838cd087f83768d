/* Scrubbing a store that is in use leaves all that it holds, and nothing that it held. */
#include <glib/gstdio.h>

#include "base/units.h"
#include "expect.h"
#include "store/file.h"
#include "store/scrub.h"

enum { SEEDS = 2, CHANGES = 500, IDS = 400 };

#define SECRET "sEcReT"

static struct error err;

/* From a few bytes to several pages, in a table, in an index and in a table without row ids. */
static void change(struct db *db, GRand *random, const char *word, bool may_keep_secrets)
{
    db_begin(db);
    for (int i = g_rand_int_range(random, 1, 8); i > 0; i--) {
        int64_t id = g_rand_int_range(random, 0, IDS);
        int64_t size = g_rand_int_range(random, 8, 16 << g_rand_int_range(random, 0, 13));
        g_autoptr(GString) text = g_string_new(NULL);
        while ((int64_t)text->len < size)
            g_string_append(text, may_keep_secrets && id % 3 == 0 ? SECRET : word);
        db_run(db, db_query(db, "DELETE FROM a WHERE id = ?", "i", (id * 7) % IDS));
        db_run(db, db_query(db, "REPLACE INTO a VALUES (?, ?, ?)", "isi", id, text->str,
                            (int64_t)slice_crc32(0, slice_of_string(text))));
        db_run(db, db_query(db, "REPLACE INTO b VALUES (?, ?)", "is", id, text->str));
    }
    assert_int_equal(db_commit(db, &err), 0);
}

static bool files_have_secret(const char *path)
{
    bool has_secret = false;
    for (int i = 0; i < 2; i++) {
        g_autofree char *name = g_strconcat(path, i ? "-wal" : "", NULL), *bytes = NULL;
        gsize size = 0;
        assert_true(g_file_get_contents(name, &bytes, &size, NULL));
        has_secret |= slice_contains((struct slice){ bytes, size }, slice_of(SECRET));
    }
    return has_secret;
}

static void assert_sound(struct db *db)
{
    assert_true(db_scalar(
        db, db_query(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check", ""), 0));
    int rows = 0;
    struct sqlite3_stmt *row =
        db_query(db, "SELECT crc32, a.text, b.text FROM a JOIN b USING (id)", "");
    for (; db_row(db, row); rows++) {
        assert_non_null(db_checked_slice(db, row, 0).data);
        assert_true(slice_equal(db_slice(row, 1), db_slice(row, 2)));
    }
    assert_true(rows > IDS / 10);
    assert_int_equal(db_check(db, &err), 0);
}

static void scrub_while_in_use(const char *path, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct db *db = store_open(path, GIB, &err);
    db_execute(db,
               "CREATE TABLE a (id INTEGER PRIMARY KEY, text, crc32); CREATE INDEX i ON a (text);"
               "CREATE TABLE b (id INTEGER PRIMARY KEY, text) WITHOUT ROWID");
    for (int i = 0; i < CHANGES; i++)
        change(db, random, "old", true);
    db_execute(db, "DELETE FROM a WHERE id % 3 = 0; DELETE FROM b WHERE id % 3 = 0");
    assert_true(files_have_secret(path));

    struct scrub *scrub = scrub_begin(db);
    enum scrub_result result = SCRUB_GOES_ON;
    while ((result = scrub_step(scrub)) == SCRUB_GOES_ON) {
        for (guint32 i = 0; i < seed % 2 * 20; i++)
            change(db, random, "new", false);
    }
    scrub_end(scrub);
    assert_int_equal(result, SCRUB_DONE);
    assert_false(files_have_secret(path));

    for (int i = 0; i < CHANGES / 10; i++)
        change(db, random, "later", false);
    assert_sound(db);
    assert_false(files_have_secret(path));
    store_close(db);
}

static void nothing_deleted_is_left_and_nothing_else_is_changed(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("retryd-scrub-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "retryd.db", NULL);
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        print_message("seed %u\n", seed);
        scrub_while_in_use(path, seed);
        assert_int_equal(g_unlink(path), 0);
    }
    assert_int_equal(g_rmdir(folder), 0);
}

static void unused_pages_go_a_few_at_a_time_and_some_can_stay(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("retryd-scrub-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "retryd.db", NULL);
    struct db *db = store_open(path, GIB, &err);
    db_execute(db, "CREATE TABLE a AS SELECT zeroblob(2 << 20); DROP TABLE a");

    int64_t unused = db_scalar(db, db_query(db, "PRAGMA freelist_count", ""), 0);
    while (db_shrink(db, MIB)) {
        unused -= 4;
        assert_int_equal(db_scalar(db, db_query(db, "PRAGMA freelist_count", ""), 0), unused);
    }
    assert_in_range(unused, 61, 64);
    assert_int_equal(db_check(db, &err), 0);
    store_close(db);
    assert_int_equal(g_unlink(path), 0);
    assert_int_equal(g_rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_deleted_is_left_and_nothing_else_is_changed),
        cmocka_unit_test(unused_pages_go_a_few_at_a_time_and_some_can_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
