/* A store of version 1, made from that release's schema, opens whole. */
#include "base/embed.h"
#include "expect.h"
#include "store/blocks.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/file.h"
#include "store/job_rows.h"
#include "store/queues.h"
#include "store/read_positions.h"
#include "wire/job_record.h"

#include <glib/gstdio.h>
#include <sqlite3.h>

EMBED_FILE(schema_1_sql, "test/unit/schema_1.sql");

/* A dead letter whose topic was replaced, so that this is its last copy, and a discard. */
static const char dead_letters_1[] =
    "INSERT INTO bookmark VALUES ('dlq', 3, 10, 7, 1234);"
    "INSERT INTO cause VALUES (9, 'orders', 'billing', 1, 'E', 'no', 1, 600);"
    "INSERT INTO dead_body VALUES (1, 891568578, CAST('abc' AS BLOB));"
    "INSERT INTO dead VALUES (5000 << 20, 1, 9, 3, -1, 600, NULL, NULL, 1, 'orders', 'billing', "
    "'0/00000000/last', 'E: no');"
    "INSERT INTO decision VALUES (1, '0/00000000/gone', 0, CAST('{\"v\":1,\"at_ms\":7000}' AS "
    "BLOB), 'dlq', 3, 8);"
    "INSERT INTO decision VALUES (4, 'orders', 0, x'ff', '', 0, 0);"
    "INSERT INTO job VALUES (2, '{\"order\":{\"snapshot\":1},\"created_at_ms\":9,\"done\":5}');";

struct fixture {
    char *folder, *path;
    struct db *db;
};

static struct fixture *open_store(const char *rows_1)
{
    struct fixture *f = g_new0(struct fixture, 1);
    f->folder = g_dir_make_tmp(NULL, NULL);
    f->path = g_build_filename(f->folder, "store.db", NULL);
    if (rows_1) {
        sqlite3 *old = NULL;
        g_autofree char *sql = g_strconcat("PRAGMA page_size = 16384;", schema_1_sql, rows_1, NULL);
        assert_int_equal(sqlite3_open(f->path, &old), SQLITE_OK);
        assert_int_equal(sqlite3_exec(old, sql, NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(old);
    }
    struct error err;
    f->db = store_open(f->path, INT32_MAX, &err);
    if (!f->db)
        fail_msg("%s", err.text);
    return f;
}

static void close_store(struct fixture *f)
{
    assert_int_equal(db_check(f->db, &(struct error){ "" }), 0);
    store_close(f->db);
    assert_int_equal(g_remove(f->path) | g_rmdir(f->folder), 0);
    g_free(f->path);
    g_free(f->folder);
    g_free(f);
}

/* The version, and the columns of each table and index, for the caller to free. */
static char *shape_of(const char *rows_1)
{
    struct fixture *f = open_store(rows_1);
    struct sqlite3_stmt *row =
        db_query(f->db,
                 "SELECT (SELECT * FROM pragma_user_version) || group_concat(line, char(10)) FROM ("
                 "SELECT m.name || ' ' || c.cid || ' ' || c.name || ' ' || c.type AS line "
                 "FROM sqlite_master m, pragma_table_xinfo(m.name) c UNION ALL "
                 "SELECT m.name || ' ' || c.seqno || ' ' || ifnull(c.name, '') "
                 "FROM sqlite_master m, pragma_index_info(m.name) c ORDER BY 1)",
                 "");
    assert_true(db_row(f->db, row));
    char *shape = g_strdup(db_text(row, 0));
    db_end(row);
    close_store(f);
    return shape;
}

static void a_migrated_store_has_the_shape_of_a_new_one(void **state)
{
    g_autofree char *migrated = shape_of(""), *fresh = shape_of(NULL);
    assert_contains(fresh, "covers_ms");
    assert_string_equal(migrated, fresh);
}

static void dead_letters_and_decisions_stay_while_their_topics_are_read_again(void **state)
{
    struct fixture *f = open_store(dead_letters_1);
    struct read_position at = read_positions_get(f->db, "dlq", 3);
    assert_int_equal(at.next, 0);
    assert_int_equal(at.witness.offset, 7);
    assert_int_equal(at.witness.fingerprint, 1234);

    const struct filter any = { .reason = -1, .until_ms = INT64_MAX };
    struct dead_scan scan = { .filter = &any, .last_serial = INT64_MAX };
    dead_scan_start(&scan, f->db);
    assert_true(dead_scan_next(&scan));
    assert_string_equal(scan.letter.name, "0/00000000/last");
    assert_text(dead_scan_bytes(&scan), "abc");
    dead_scan_end(&scan);
    assert_int_equal(db_scalar(f->db, db_query(f->db, "SELECT sum(count) FROM dead_span", ""), 0),
                     dead_totals(f->db).count);

    const char *gone = "0/00000000/gone";
    assert_true(decision_rows_have(f->db, DECISION_PAUSE, "orders"));
    assert_true(decision_rows_resolve(f->db, gone, &(struct record_location){ "", 0, 1, 7000 }));
    assert_false(decision_rows_resolve(f->db, gone, &(struct record_location){ "", 3, 9, 7001 }));
    assert_true(decision_rows_resolve(f->db, gone, &(struct record_location){ "", 3, 8, 7001 }));
    close_store(f);
}

static void a_job_keeps_what_it_covers_and_what_it_has_done(void **state)
{
    struct fixture *f = open_store(dead_letters_1);
    json_auto_t *decisions = decision_rows_list(f->db, DECISION_JOB, 10);
    g_autoptr(GArray) jobs = job_records_in(decisions);
    assert_int_equal(jobs->len, 1);
    const struct job_record *job = &g_array_index(jobs, struct job_record, 0);
    json_auto_t *covered =
        json_pack("{s:i, s:[iiii], s:i}", "at_ms", 9, "ends", 0, 0, 0, 0, "latest_ms", 5000);
    assert_true(json_equal(json_object_get(job->order, "snapshot"), covered));
    assert_int_equal(job_record_id(job), 2);
    assert_false(job_record_has_ended(job));
    assert_int_equal(job_rows_done(f->db, job->mark), 5);
    close_store(f);
}

static void causes_that_were_merged_come_apart(void **state)
{
    g_autoptr(GString) rows =
        g_string_new("INSERT INTO cause VALUES (9, 'orders', '', 1, 'E', 'HTTP #', 3, 1800);");
    const char *const messages[] = { "HTTP 404", "HTTP 503", "HTTP 503" };
    for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
        struct wrapper wrapper;
        wrapper_init(&wrapper);
        wrapper.original.topic = slice_of("orders");
        wrapper_add_failure(&wrapper, 1, slice_of("E"), slice_of(messages[i]));
        g_autoptr(GString) bytes = g_string_new(NULL);
        wrapper_encode(&wrapper, bytes);
        wrapper_clear(&wrapper);
        g_string_append_printf(
            rows,
            "INSERT INTO dead VALUES (%zu, %zu, 9, 0, 0, 600, NULL, NULL, 1, 'orders', '', "
            "'0/00000000/%zu', 'E'); INSERT INTO dead_body VALUES (%zu, %u, x'",
            i, i, i, i, slice_crc32(0, slice_of_string(bytes)));
        for (size_t at = 0; at < bytes->len; at++)
            g_string_append_printf(rows, "%02x", (uint8_t)bytes->str[at]);
        g_string_append(rows, "');");
    }

    struct fixture *f = open_store(rows->str);
    struct sqlite3_stmt *row = db_query(
        f->db,
        "SELECT group_concat(line) FROM (SELECT printf('%s %d %d %d', pattern, count, bytes, "
        "(SELECT count(*) FROM dead WHERE cause_id = cause.id)) AS line FROM cause ORDER BY 1)",
        "");
    assert_true(db_row(f->db, row));
    assert_string_equal(db_text(row, 0), "HTTP 404 1 600 1,HTTP 503 2 1200 2");
    db_end(row);
    close_store(f);
}

static void add_row(GString *sql, int queue, int64_t offset, bool is_dead)
{
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.original.topic = slice_of("orders");
    wrapper.target_topic = slice_of("own");
    wrapper.delay_ms = 400;
    wrapper.dead_reason = is_dead ? DEAD_REFUSED : DEAD_UNSPECIFIED;
    g_autoptr(GString) bytes = g_string_new(NULL);
    wrapper_encode(&wrapper, bytes);
    wrapper_clear(&wrapper);
    g_string_append_printf(sql, "INSERT INTO waiting VALUES (NULL, %d, 5000, %d, %u, x'", queue,
                           (int)offset, slice_crc32(0, slice_of_string(bytes)));
    for (size_t i = 0; i < bytes->len; i++)
        g_string_append_printf(sql, "%02x", (unsigned char)bytes->str[i]);
    g_string_append(sql, "');");
}

static void describe_log(void *text, const struct account *account, int64_t writer)
{
    g_string_append_printf(text, "%d by %d, done", (int)account->lineage, (int)writer);
    for (int offset = 0; offset < 20; offset++) {
        if (offset_set_has(&account->done, offset))
            g_string_append_printf(text, " %d", offset);
    }
    g_string_append(text, "; ");
}

static void describe_queue(void *text, int64_t lineage, const struct route_name *route)
{
    g_string_append_c(text, 'q');
}

/* One reading goes on, with records from 7 on left in Kafka. One has last copies, and one was being
 * deleted. */
static void waiting_records_become_blocks_and_what_is_done_an_account(void **state)
{
    g_autoptr(GString) sql = g_string_new(
        "INSERT INTO source VALUES (1, 't', 0, 0, 11, 1, 10, 9, 99, 0, 0), "
        "(2, 't', 1, 1, 12, 2, 10, 9, 99, 0, 0), (3, 't', 2, 2, 13, 3, 10, 9, 99, 0, 0);"
        "INSERT INTO queue VALUES (1, 1, 'own', '', 2, 0, 3, 7, 0), (2, 1, '', '', 1, 0, 0, 0, 0), "
        "(3, 2, 'own', '', 1, 0, 0, 0, 0), (4, 3, 'own', '', 1, 0, 0, 0, 0);");
    add_row(sql, 1, 2, false);
    add_row(sql, 1, 5, false);
    add_row(sql, 2, 3, true);
    add_row(sql, 3, 4, false);
    add_row(sql, 4, 4, false);
    struct fixture *f = open_store(sql->str);

    g_autoptr(GString) text = g_string_new(NULL);
    queues_visit(f->db, &(struct queue_visitor){ describe_log, describe_queue }, text);
    assert_string_equal(text->str, "1 by 11, done 0 1 4 6; 2 by 12, done; qqq");

    const struct route_name own = { slice_of("orders"), NO_SLICE, slice_of("own") };
    struct block block;
    assert_true(blocks_next(f->db, block_key_before(queues_id(1, &own), 0, 0), &block));
    assert_int_equal(block.count, 2);
    assert_int_equal(block.key.due_ms, 5000);
    assert_int_equal(block.records[1].offset, 5);
    assert_int_equal(block.records[1].timestamp_ms, 4600);
    assert_true(blocks_next(f->db, block_key_before(queues_id(2, &own), 0, 0), &block));
    int64_t dead_id = queues_id(1, &ROUTE_NAME_DEAD);
    assert_true(blocks_next(f->db, block_key_before(dead_id, 0, 0), &block));
    assert_int_equal(block.key.offset, 3);
    close_store(f);
}

int main(void)
{
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_migrated_store_has_the_shape_of_a_new_one),
        cmocka_unit_test(causes_that_were_merged_come_apart),
        cmocka_unit_test(waiting_records_become_blocks_and_what_is_done_an_account),
        cmocka_unit_test(dead_letters_and_decisions_stay_while_their_topics_are_read_again),
        cmocka_unit_test(a_job_keeps_what_it_covers_and_what_it_has_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
