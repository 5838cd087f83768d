/* A search finds what the page shows. By error it passes over spans of dead letters, and still
 * finds what reading each would. */
#include <glib/gstdio.h>

#include "base/clock.h"
#include "expect.h"
#include "store/dead.h"
#include "store/file.h"
#include "wire/value_text.h"

enum { LETTERS = 4000 };

static struct error err;
static char errors[LETTERS][40]; /* Empty once it is resolved. */

static void add(struct db *db, int n, int64_t at_ms)
{
    g_autofree char *name = g_strdup_printf("0/00000000/%d", n);
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.original.topic = slice_of(n % 3 ? "orders" : "refunds");
    wrapper_next_failure(&wrapper)->message = slice_of(errors[n]);
    dead_add(db, name, &wrapper, slice_of("x"), &(struct record_location){ "dlq", 0, n, at_ms }, 0);
    wrapper_clear(&wrapper);
}

static void check_search(struct db *db, const char *part, const char *topic, bool is_newest_first)
{
    const struct filter filter = {
        .error = slice_of(part), .topic = slice_of(topic), .reason = -1, .until_ms = NEVER
    };
    int expected = 0, found = 0;
    for (int n = 0; n < LETTERS; n++)
        expected += strcasestr(errors[n], part) && (!topic || n % 3 == 0);

    /* It starts anew after each match, as pages of one would. */
    struct dead_scan scan = { .filter = &filter,
                              .is_newest_first = is_newest_first,
                              .last_serial = INT64_MAX };
    while (!scan.is_finished) {
        dead_scan_start(&scan, db);
        found += dead_scan_next(&scan);
        dead_scan_end(&scan);
    }
    assert_int_equal(found, expected);
}

static void no_match_is_passed_over_whatever_the_order_of_arrival(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("retryd-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "store", NULL);
    struct db *db = store_open(path, GIB, &err);
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);

    /* One partition in order, another over the same time, and then a third backwards. */
    db_begin(db);
    for (int n = 0; n < LETTERS; n++) {
        g_snprintf(errors[n], sizeof errors[n], "%s ord_%08x", n % 701 ? "Timeout" : "DeadLock",
                   g_rand_int(chance));
        add(db, n, n < 3000 ? 5000 + n % 1500 : 8500 - n);
    }
    for (int round = 0; round < 2; round++) {
        for (int n = 0; n < LETTERS; n += 37) {
            check_search(db, errors[n][0] ? errors[n] + 11 : "gone", NULL, n % 2);
        }
        const char *const parts[] = { "deadlock", "K", "ad", "00", "nowhere" };
        EACH (part, parts) {
            check_search(db, *part, NULL, round);
            check_search(db, *part, "refunds", !round);
        }
        for (int n = 0; round == 0 && n < LETTERS; n++) {
            g_autofree char *name = g_strdup_printf("0/00000000/%d", n);
            if ((n % 1500 < 700 || n % 5 == 0) && dead_resolve(db, name, NEVER))
                errors[n][0] = '\0';
        }
    }
    assert_int_equal(db_scalar(db, db_query(db, "SELECT sum(count) FROM dead_span", ""), 0),
                     dead_totals(db).count);
    assert_int_equal(db_commit(db, &err), 0);
    store_close(db);
    g_remove(path);
    g_rmdir(folder);
}

static void json_is_found_however_it_is_indented_and_its_strings_only_as_they_are(void **state)
{
    static const char *const values[] = {
        "{\"to\":\"Ann, Bo\",\"say\":\"\\\"x\\\\\",\"n\":[12,{}],\"id\":\"a,b\"}",
        " {\r\n\t\"to\" : \"Ann, Bo\", \"say\": \"\\\"x\\\\\",\n\"n\": [ 12, { } ], \"id\": "
        "\"a,b\" }",
    };
    static const struct {
        const char *text;
        bool is_found;
    } cases[] = {
        { "\"to\": \"Ann, Bo\",", true },
        { "\"to\":\"Ann, Bo\"", true },
        { "Bo\",\n  \"say\": \"\\\"x\\\\\",\n  \"n\": [", true },
        { "  \"n\": [     12,     {}   ],", true },
        { "\"to\": \"Ann,Bo\"", false },
        { "\"to\": \"Ann,  Bo\"", false },
        { "a, b", false },
        { "1 2", false },
        { "\"n\": [ 13", false },
    };
    EACH (value, values) {
        EACH (each, cases) {
            struct slice text = slice_of(each->text);
            assert_int_equal(value_has_text(slice_of(*value), text), each->is_found);
            assert_true(!each->is_found || value_may_have_text(slice_of(*value), text));
        }
    }
    assert_false(value_has_text(slice_of("a,b"), slice_of("a, b")));
    assert_true(value_has_text(NO_SLICE, NO_SLICE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_match_is_passed_over_whatever_the_order_of_arrival),
        cmocka_unit_test(json_is_found_however_it_is_indented_and_its_strings_only_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
