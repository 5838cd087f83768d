/* Done sets, accounts, checkpoints, and what the store admits. */
#include "base/units.h"
#include "expect.h"
#include "rules/admission.h"
#include "rules/checkpoint.h"

enum { SPAN = 700 };

static void change_both(GRand *random, struct offset_set *set, bool *model)
{
    int from = g_rand_int_range(random, 0, SPAN);
    int length = g_rand_int_range(random, 0, g_rand_boolean(random) ? 3 : 300);
    int to = MIN(from + length, SPAN);
    bool is_added = g_rand_int_range(random, 0, 5) < 3, grows = false;
    for (int i = from; i < to; i++) {
        grows |= !model[i];
        model[i] = is_added;
    }
    if (is_added)
        assert_int_equal(offset_set_add(set, from, to), grows);
    else
        offset_set_remove(set, from, to);
}

static void check_against(const struct offset_set *a, const bool *in_a, const struct offset_set *b,
                          const bool *in_b)
{
    int64_t next = OFFSET_LIMIT, gap = SPAN, without = OFFSET_LIMIT, neither = SPAN;
    int64_t count = 0, end = 0;
    for (int i = SPAN; i-- > 0;) {
        next = in_a[i] ? i : next;
        gap = in_a[i] ? gap : i;
        without = in_a[i] && !in_b[i] ? i : without;
        neither = in_a[i] || in_b[i] ? neither : i;
        count += in_a[i];
        end = end == 0 && in_a[i] ? i + 1 : end;
        assert_int_equal(offset_set_has(a, i), in_a[i]);
        assert_int_equal(offset_set_next(a, i), next);
        assert_int_equal(offset_set_next_gap(a, i), gap);
        assert_int_equal(offset_set_next_without(a, b, i), without);
        assert_int_equal(offset_set_next_in_neither(a, b, i), neither);
    }
    assert_int_equal(offset_set_count(a), count);
    assert_int_equal(offset_set_end(a), end);
    for (size_t i = 1; i < a->run_count; i++)
        assert_true(a->runs[i - 1].to < a->runs[i].from || a->runs[i - 1].bits != a->runs[i].bits);
}

static void a_set_agrees_with_an_array_of_flags(void **state)
{
    for (guint32 seed = 1; seed <= 100; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct offset_set a = { 0 }, b = { 0 };
        bool in_a[SPAN] = { 0 }, in_b[SPAN] = { 0 };
        for (int step = 0; step < 20; step++) {
            change_both(random, &a, in_a);
            change_both(random, &b, in_b);
            check_against(&a, in_a, &b, in_b);
        }

        /* In parts, as it travels. */
        for (size_t first = 0; first < b.run_count; first += 2) {
            g_autoptr(GString) bytes = g_string_new(NULL);
            struct offset_set part = offset_set_part(&b, first, 2);
            offset_set_encode(&part, bytes);
            assert_true(offset_set_decode(&a, slice_of_string(bytes)));
        }
        for (int i = 0; i < SPAN; i++)
            in_a[i] |= in_b[i];
        check_against(&a, in_a, &b, in_b);
        assert_false(offset_set_merge(&a, &b));
        offset_set_clear(&a);
        offset_set_clear(&b);
    }
}

static void a_range_costs_the_same_however_long_it_is(void **state)
{
    struct offset_set set = { 0 };
    offset_set_add(&set, 3, INT64_C(1) << 50);
    assert_int_equal(set.run_count, 2);
    assert_int_equal(offset_set_next_gap(&set, 3), INT64_C(1) << 50);
    assert_false(offset_set_decode(&set, (struct slice){ "\x00\x01", 2 }));
    offset_set_clear(&set);
}

static void an_entry_is_the_text_that_the_manual_gives(void **state)
{
    static const char text[] =
        "{\"v\":1,\"topic\":\"retry\",\"partition\":2,\"lineage\":81,\"writer\":7,\"owner\":true,"
        "\"witness\":[4,4711],\"end\":5,\"latest_ms\":1700,\"kept_from\":0,\"since\":1600,"
        "\"done\":\"AAEb\"}";
    struct progress_entry entry;
    assert_true(progress_entry_parse(&entry, slice_of(text)));
    assert_int_equal(offset_set_count(&entry.account.done), 4);
    assert_int_equal(account_lowest_waiting(&entry.account), 2);
    g_autofree char *again = progress_entry_format(&entry);
    assert_string_equal(again, text);
    progress_entry_clear(&entry);

    g_autoptr(GString) later = g_string_new(text);
    g_string_replace(later, "\"v\":1", "\"v\":2", 1);
    assert_false(progress_entry_parse(&entry, slice_of_string(later)));
    progress_entry_clear(&entry);
}

static void a_checkpoint_counts_nothing_as_done_that_kafka_lost(void **state)
{
    const struct checkpoint written = { .offset = 70,
                                        .writer = 7,
                                        .read = 90,
                                        .lineage = 81,
                                        .kept_from = 50,
                                        .latest_ms = 1700,
                                        .witness = { 89, 1 } };
    g_autofree char *text = checkpoint_format(&written);
    assert_contains(text, "\"lineage\":131");
    struct checkpoint read;
    struct account account;
    checkpoint_parse(&read, 70, slice_of(text));
    account_init(&account, "retry", 0, read.lineage);
    assert_true(checkpoint_merge(&read, &account, 9000));
    assert_int_equal(account.lineage, 81);
    assert_int_equal(account.latest_ms, 1700);
    assert_int_equal(offset_set_next(&account.done, 0), 50);
    assert_int_equal(account_lowest_waiting(&account), 70);
    account_clear(&account);
}

static void metadata_that_is_not_understood_leaves_only_the_offset(void **state)
{
    static const char *const texts[] = { "", "member-1", "{\"v\":2}", "{\"v\":1}" };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        struct checkpoint checkpoint;
        checkpoint_parse(&checkpoint, 12, slice_of(texts[i]));
        assert_int_equal(checkpoint.offset, 12);
        assert_int_equal(checkpoint.writer, 0);
        assert_null(checkpoint.marks);
    }
}

static void the_marks_of_the_first_release_say_what_they_said(void **state)
{
    g_autofree char *text = g_strdup_printf(
        "{\"v\":1,\"writer\":81,\"lineage\":81,\"read\":900,\"anchor\":[899,4711],\"since\":1,"
        "\"marks\":[{\"read\":900,\"delay\":700,\"floor\":[6000,412],\"held\":[[%u,1000,17]]}]}",
        slice_crc32(0, slice_of("held")));
    struct checkpoint checkpoint;
    checkpoint_parse(&checkpoint, 17, slice_of(text));
    assert_int_equal(checkpoint.marks_end, 900);
    const struct {
        struct claim claim;
        bool is_done;
    } cases[] = {
        { { 411, slice_of("orders"), 5000, 1000 }, true },
        { { 412, slice_of("orders"), 5000, 1000 }, false },
        { { 900, slice_of("orders"), 0, 0 }, false },
        { { 500, slice_of("orders"), 5500, 0, true }, false },
        { { 500, slice_of("orders"), 5000, 9000, true }, true },
        { { 500, slice_of("held"), 999, 0 }, true },
        { { 500, slice_of("held"), 1001, 0 }, false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(checkpoint_marks_done(&checkpoint, &cases[i].claim), cases[i].is_done);
    g_autofree char *passed_on = checkpoint_format(&checkpoint);
    assert_contains(passed_on, "\"floor\":[6000,412]");
    checkpoint_clear(&checkpoint);
}

static void no_number_of_held_routes_takes_the_room_of_the_largest_due_record(void **state)
{
    for (int64_t size = 4 * MIB; size <= 64 * MIB; size *= 2) {
        int64_t used = 0;
        for (int held = 0; held < 50; held++) {
            struct route_load load = { 0 };
            for (; admission_judge(store_room(used, size - used, MIB), load, 20000, true, false) <=
                   ADMIT_TO_PASSAGE;
                 used += 20000)
                load.stored_bytes += 20000;
            assert_true(load.stored_bytes <= size * 3 / 4);
        }
        const struct store_room room = store_room(used, size - used, MIB);
        const struct route_load healthy = { .sendable_count = INT64_MAX };
        int64_t bytes = admission_bytes(MIB);
        assert_int_equal(admission_judge(room, healthy, bytes, true, true), ADMIT_TO_PASSAGE);
        assert_int_equal(admission_judge(room, healthy, bytes, false, true), LEAVE_FOR_ROOM);
    }
}

static void a_store_with_no_room_is_full_whatever_has_filled_it(void **state)
{
    const struct store_room room = store_room(4 * MIB - 1000, 1000, MIB);
    assert_int_equal(admission_judge(room, (struct route_load){ 0 }, 100, true, false),
                     LEAVE_FOR_ROOM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_agrees_with_an_array_of_flags),
        cmocka_unit_test(a_range_costs_the_same_however_long_it_is),
        cmocka_unit_test(an_entry_is_the_text_that_the_manual_gives),
        cmocka_unit_test(a_checkpoint_counts_nothing_as_done_that_kafka_lost),
        cmocka_unit_test(metadata_that_is_not_understood_leaves_only_the_offset),
        cmocka_unit_test(the_marks_of_the_first_release_say_what_they_said),
        cmocka_unit_test(no_number_of_held_routes_takes_the_room_of_the_largest_due_record),
        cmocka_unit_test(a_store_with_no_room_is_full_whatever_has_filled_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
