/* What is committed for a partition, and how a reader knows that it is in the same log. */
#include "base/clock.h"
#include "expect.h"
#include "rules/checkpoint.h"

enum { NOW = 1000000 };

static struct checkpoint through_text(const struct checkpoint *checkpoint)
{
    g_autofree char *text = checkpoint_format(checkpoint);
    assert_in_range(strlen(text), 1, 4096);
    struct checkpoint parsed;
    checkpoint_parse(&parsed, checkpoint->offset, slice_of(text));
    return parsed;
}

/* Has read up to offset 100, with these waiting. */
static struct checkpoint committed(struct head *heads, size_t count, int64_t configured_delay_ms)
{
    struct checkpoint checkpoint = { .offset = 10, .writer = 1, .lineage = 2, .read = 100 };
    checkpoint_add_mark(&checkpoint, heads, count, configured_delay_ms, NOW);
    return through_text(&checkpoint);
}

static bool is_done(const struct checkpoint *checkpoint, const char *target, int64_t due_ms,
                    int64_t offset)
{
    return checkpoint_is_done(checkpoint,
                              &(struct claim){ offset, slice_of(target), due_ms - 7, 7 });
}

static void done_means_read_and_below_the_floor(void **state)
{
    struct checkpoint checkpoint = committed(&(struct head){ slice_of("a"), { NOW, 50 } }, 1, 0);
    assert_true(is_done(&checkpoint, "a", NOW - 1, 99));
    assert_true(is_done(&checkpoint, "a", NOW, 49));
    assert_false(is_done(&checkpoint, "a", NOW, 50));
    assert_false(is_done(&checkpoint, "b", NOW + 1, 10));
    assert_false(is_done(&checkpoint, "a", NOW - 1, 100));
}

static void a_held_target_does_not_pin_the_others(void **state)
{
    struct head heads[] = { { slice_of("b"), { NOW, 60 } }, { slice_of("held"), { 500, 10 } } };
    struct checkpoint checkpoint = committed(heads, 2, 0);
    assert_true(is_done(&checkpoint, "b", NOW - 1, 20));
    assert_true(is_done(&checkpoint, "held", 499, 20));
    assert_false(is_done(&checkpoint, "held", 500, 20));
}

static void however_many_targets_are_held_none_is_called_done(void **state)
{
    char names[40][8];
    struct head heads[40];
    for (int i = 0; i < 40; i++) {
        g_snprintf(names[i], sizeof names[i], "t%d", i);
        heads[i] = (struct head){ slice_of(names[i]), { 1000 - i, 10 + i } };
    }
    struct checkpoint checkpoint = committed(heads, 40, 0);
    for (int i = 0; i < 40; i++)
        assert_false(is_done(&checkpoint, names[i], 1000 - i, 10 + i));
    assert_true(is_done(&checkpoint, "t0", 900, 11));
}

static void a_shorter_configured_delay_does_not_make_a_waiting_record_done(void **state)
{
    struct checkpoint checkpoint =
        committed(&(struct head){ slice_of("a"), { NOW + HOUR_MS, 10 } }, 1, HOUR_MS);
    struct claim claim = { 10, slice_of("a"), NOW, MINUTE_MS, .is_configured = true };
    assert_false(checkpoint_is_done(&checkpoint, &claim));
    claim.from_ms--;
    assert_true(checkpoint_is_done(&checkpoint, &claim));
}

static void an_inherited_mark_stands_until_it_has_been_read_past(void **state)
{
    struct checkpoint checkpoint = committed(&(struct head){ slice_of("a"), { NOW, 10 } }, 1, 0);
    for (checkpoint.read = 11; checkpoint.read <= 100; checkpoint.read++) {
        struct head head = { slice_of("a"), { NOW + checkpoint.read % 7, 10 } };
        checkpoint_add_mark(&checkpoint, &head, 1, 0, NOW);
        checkpoint = through_text(&checkpoint);
        assert_true(is_done(&checkpoint, "a", NOW - 1, 99));
    }
    checkpoint.offset = checkpoint.read;
    checkpoint_add_mark(&checkpoint, NULL, 0, 0, NOW);
    assert_int_equal(checkpoint.mark_count, 0);
}

static void the_largest_checkpoint_fits_the_brokers_limit(void **state)
{
    /* Intake takes no offset from 2^45 on. */
    const struct place widest = { INT64_MIN, INT64_C(1) << 47 };
    struct checkpoint checkpoint = {
        0,         INT64_MIN,           INT64_MIN, INT64_MAX, { INT64_MAX, UINT32_MAX },
        INT64_MAX, CHECKPOINT_MARKS_MAX
    };
    EACH (mark, checkpoint.marks) {
        *mark = (struct mark){ INT64_MAX, INT64_MAX, widest, CHECKPOINT_HELD_MAX };
        EACH (held, mark->held)
            *held = (struct held){ UINT32_MAX, widest };
    }
    struct checkpoint parsed = through_text(&checkpoint);
    assert_int_equal(parsed.marks[3].held[15].floor.due_ms, INT64_MIN);
    assert_int_equal(parsed.marks[3].held[15].target_crc32, UINT32_MAX);
}

static void with_metadata_in_doubt_nothing_counts_as_done(void **state)
{
    struct checkpoint checkpoint = committed(NULL, 0, 0);
    g_autofree char *good = checkpoint_format(&checkpoint);
    assert_true(is_done(&checkpoint, "a", NOW, 50));

    const char *const changes[][2] = {
        { "\"v\":1", "\"v\":2" }, { "\"held\":[]", "\"held\":[[1]]" }, { "\"floor\"", "\"x\"" },
        { "}]}", "}" },           { "\"delay\":0", "\"delay\":-1" },   { good, "" },
    };
    EACH (change, changes) {
        g_autoptr(GString) text = g_string_new(good);
        assert_int_equal(g_string_replace(text, (*change)[0], (*change)[1], 1), 1);
        checkpoint_parse(&checkpoint, 10, slice_of_string(text));
        assert_int_equal(checkpoint.offset, 10);
        assert_false(is_done(&checkpoint, "a", NOW, 50));
    }
}

static void rows_are_dropped_only_when_an_unbroken_reading_has_passed_them(void **state)
{
    struct checkpoint checkpoint = committed(NULL, 0, 0);
    assert_int_equal(checkpoint_custody(&checkpoint, 1, 2, 100), CUSTODY_RESUME);
    assert_int_equal(checkpoint_custody(&checkpoint, 1, 2, 99), CUSTODY_DROP);
    assert_int_equal(checkpoint_custody(&checkpoint, 9, 2, 100), CUSTODY_DROP);
    assert_int_equal(checkpoint_custody(&checkpoint, 9, 2, 101), CUSTODY_KEEP);
    assert_int_equal(checkpoint_custody(&checkpoint, 9, 8, 50), CUSTODY_DELIVER);
    checkpoint_parse(&checkpoint, 500, slice_of("reset by hand"));
    assert_int_equal(checkpoint_custody(&checkpoint, 1, 2, 100), CUSTODY_DELIVER);
    checkpoint_parse(&checkpoint, -1001, NO_SLICE);
    assert_int_equal(checkpoint_custody(&checkpoint, 1, 2, 100), CUSTODY_RESUME);
}

static struct bookmark resumed_at_7(void)
{
    struct bookmark bookmark = BOOKMARK_AT(0);
    bookmark_advance(&bookmark, (struct anchor){ 7, 1234 });
    assert_int_equal(bookmark_resume(&bookmark), 7);
    return bookmark;
}

static void reading_resumes_after_the_last_record_if_that_is_the_same(void **state)
{
    struct bookmark bookmark = resumed_at_7();
    assert_int_equal(bookmark_judge_record(&bookmark, (struct anchor){ 7, 1234 }), BOOKMARK_SEEN);
    assert_int_equal(bookmark_judge_end(&bookmark, 8), BOOKMARK_SEEN);
    assert_int_equal(bookmark_judge_record(&bookmark, (struct anchor){ 8, 1 }), BOOKMARK_NEW);
    assert_int_equal(bookmark_judge_end(&bookmark, 9), BOOKMARK_NEW);
    assert_int_equal(bookmark_judge_record(&bookmark, (struct anchor){ 3, 1 }), BOOKMARK_DOUBT);
    assert_int_equal(bookmark_judge_end(&bookmark, 3), BOOKMARK_DOUBT);
}

static void a_recreated_topic_is_noticed_whether_it_is_longer_or_shorter(void **state)
{
    struct bookmark bookmark = resumed_at_7();
    assert_int_equal(bookmark_judge_record(&bookmark, (struct anchor){ 7, 1 }), BOOKMARK_OTHER_LOG);
    assert_int_equal(bookmark_judge_record(&bookmark, (struct anchor){ 0, 1 }), BOOKMARK_OTHER_LOG);
    assert_int_equal(bookmark_judge_end(&bookmark, 7), BOOKMARK_OTHER_LOG);
    assert_true(anchor_is_refuted_by_end(bookmark.anchor, 7));
    assert_false(anchor_is_refuted_by_end(bookmark.anchor, 8));
}

int main(void)
{
    const struct CMUnitTest checkpoints[] = {
        cmocka_unit_test(done_means_read_and_below_the_floor),
        cmocka_unit_test(a_held_target_does_not_pin_the_others),
        cmocka_unit_test(however_many_targets_are_held_none_is_called_done),
        cmocka_unit_test(a_shorter_configured_delay_does_not_make_a_waiting_record_done),
        cmocka_unit_test(an_inherited_mark_stands_until_it_has_been_read_past),
        cmocka_unit_test(the_largest_checkpoint_fits_the_brokers_limit),
        cmocka_unit_test(with_metadata_in_doubt_nothing_counts_as_done),
        cmocka_unit_test(rows_are_dropped_only_when_an_unbroken_reading_has_passed_them),
        cmocka_unit_test(reading_resumes_after_the_last_record_if_that_is_the_same),
        cmocka_unit_test(a_recreated_topic_is_noticed_whether_it_is_longer_or_shorter),
    };
    return cmocka_run_group_tests(checkpoints, NULL, NULL);
}
