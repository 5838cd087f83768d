/* The order of waiting rows, whatever lanes their delays put them in. */
#include "expect.h"
#include "store/backlog.h"

#include <glib/gstdio.h>

enum { ROWS = 300, SEED = 7 };

struct fixture {
    char *folder, *path;
    struct db *db;
    struct backlog *backlog;
    struct queue *queues[3]; /* One to a source. */
};

static int set_up(void **state)
{
    struct fixture *f = *state = g_new0(struct fixture, 1);
    struct error err;
    f->folder = g_dir_make_tmp(NULL, NULL);
    f->path = g_build_filename(f->folder, "store.db", NULL);
    f->db = db_open(f->path, INT32_MAX, &err);
    f->backlog = backlog_open(f->db, &err);

    /* Few due times, so that rows in different lanes tie. */
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int i = 0; i < 3; i++) {
        struct source *source = backlog_add_source(f->backlog, "retry", i, 0);
        f->queues[i] = backlog_add_queue(f->backlog, source, slice_of("orders"), slice_of(""));
        backlog_change_source(f->backlog, source)->bookmark.position = ROWS;
        for (int64_t offset = 0; offset < ROWS; offset++)
            backlog_put(f->backlog, f->queues[i],
                        (struct place){ g_rand_int_range(random, 0, 5), offset },
                        g_rand_int(random), slice_of("wrapper"));
    }
    return backlog_commit(f->backlog, &err);
}

static int tear_down(void **state)
{
    g_autofree struct fixture *f = *state;
    backlog_close(f->backlog);
    db_close(f->db);
    int rc = g_remove(f->path) | g_rmdir(f->folder);
    g_free(f->path);
    g_free(f->folder);
    return rc;
}

static void test_rows_leave_by_due_time_then_offset_and_the_lowest_offset_follows(void **state)
{
    struct fixture *f = *state;
    struct queue *queue = f->queues[1];
    bool is_gone[ROWS + 1] = { false };
    struct place last = PLACE_FIRST;
    for (int64_t left = ROWS, lowest = 0; left > 0; left--) {
        struct backlog_scan scan;
        backlog_scan_start(&scan, f->backlog, queue, last);
        assert_true(backlog_scan_next(&scan));
        backlog_scan_end(&scan);
        assert_true(place_before(last, scan.row.place));
        last = scan.row.place;
        assert_int_equal(backlog_head(f->backlog, queue).offset, last.offset);

        backlog_remove(f->backlog, queue, scan.row.id, strlen("wrapper"));
        assert_int_equal(backlog_commit(f->backlog, &(struct error){ "" }), 0);
        for (is_gone[last.offset] = true; is_gone[lowest];)
            lowest++;
        assert_int_equal(backlog_lowest_offset(f->backlog, queue->source), lowest);
    }
    assert_int_equal(queue_waiting(queue), 0);
    assert_int_equal(backlog_lowest_offset(f->backlog, f->queues[0]->source), 0);
    assert_int_equal(backlog_lowest_offset(f->backlog, f->queues[2]->source), 0);
}

static void test_the_head_follows_an_earlier_row_only_if_that_is_committed(void **state)
{
    struct fixture *f = *state;
    struct queue *queue = f->queues[0];
    struct place old = backlog_head(f->backlog, queue), earlier = { -1, ROWS };
    for (int fails = 1; fails >= 0; fails--) {
        backlog_put(f->backlog, queue, earlier, 0, slice_of("wrapper"));
        if (fails)
            db_run(f->db, db_query(f->db, "DELETE FROM no_such_table", ""));
        assert_int_equal(backlog_commit(f->backlog, &(struct error){ "" }), -fails);
        assert_int_equal(backlog_head(f->backlog, queue).offset, fails ? old.offset : ROWS);
    }
}

static void test_sources_that_could_not_be_stored_do_not_pile_up(void **state)
{
    struct fixture *f = *state;
    backlog_change_source(f->backlog, backlog_add_source(f->backlog, "retry", 3, 0));
    backlog_change_source(f->backlog, f->queues[0]->source);
    db_run(f->db, db_query(f->db, "DELETE FROM no_such_table", ""));
    assert_int_equal(backlog_commit(f->backlog, &(struct error){ "" }), -1);
    backlog_discard_unstored(f->backlog);
    assert_int_equal(f->backlog->sources->len, 3);
    assert_ptr_equal(f->backlog->sources->pdata[0], f->queues[0]->source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            test_the_head_follows_an_earlier_row_only_if_that_is_committed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_sources_that_could_not_be_stored_do_not_pile_up,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            test_rows_leave_by_due_time_then_offset_and_the_lowest_offset_follows, set_up,
            tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
