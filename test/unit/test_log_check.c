/* Telling a log from another that has taken its place. */
#include "expect.h"
#include "rules/log_check.h"

/* Offsets `low` to `end` hold records, whose fingerprints are their offsets plus `mark`. */
struct log {
    int64_t low, end, mark;
};

/* Fetches as a broker would, up to the end. Returns how many records were new, or -1 for another
 * log. */
static int64_t read_on(struct log_check *check, struct log log)
{
    int64_t taken = 0, offset = check->fetching;
    for (int steps = 0; steps < 100000; steps++) {
        if (offset < log.low || offset > log.end)
            offset = log.low;
        const struct witness_record record = { offset, offset + log.mark };
        enum log_verdict verdict = offset == log.end ? log_check_end(check, offset, log.low)
                                                     : log_check_record(check, record, 0, log.low);
        if (verdict == LOG_OTHER)
            return -1;
        if (verdict != LOG_SEEK && offset == log.end)
            return taken;
        if (verdict == LOG_NEW) {
            log_check_advance(check, record);
            taken++;
        }
        offset = verdict == LOG_SEEK ? check->fetching : offset + 1;
    }
    fail_msg("it goes round in circles");
    return 0;
}

static int64_t sweep(struct log_check *check, struct log log)
{
    if (log_check_is_due(check, log.low))
        log_check_begin(check);
    return read_on(check, log);
}

static struct log_check having_read(int64_t count)
{
    struct log_check check;
    log_check_init(&check, READ_POSITION_START, false);
    assert_int_equal(read_on(&check, (struct log){ 0, count }), count);
    return check;
}

static void the_same_log_gives_each_record_once_and_moves_the_witness(void **state)
{
    static const int64_t counts[] = { 1, 10, 5000 };
    EACH (count, counts) {
        struct log_check check = having_read(*count);
        assert_int_equal(check.at.witness.offset, 0);
        assert_int_equal(sweep(&check, (struct log){ 0, *count + 3 }), 3);
        assert_int_equal(check.proved, *count);
        assert_int_equal(check.at.witness.offset, *count - 1);

        log_check_init(&check, check.at, false);
        assert_int_equal(read_on(&check, (struct log){ 0, *count + 5 }), 2);
    }
}

static void another_log_is_found_whatever_its_length(void **state)
{
    static const int64_t ends[] = { 0, 5, 9, 10, 11, 5000 };
    EACH (end, ends) {
        struct log_check check = having_read(10);
        assert_int_equal(sweep(&check, (struct log){ 0, 10 }), 0);
        const struct log other = { 0, *end, 777 };
        int64_t first = sweep(&check, other);
        assert_true(first == -1 || (first == 0 && sweep(&check, other) == -1));
    }
}

static void a_trimmed_witness_refutes_nothing(void **state)
{
    struct log_check check = having_read(10);
    assert_int_equal(sweep(&check, (struct log){ 6, 12 }), 2);
    assert_int_equal(sweep(&check, (struct log){ 12, 12 }), 0);
    assert_int_equal(sweep(&check, (struct log){ 20, 25 }), 5);
}

static void a_log_that_ends_early_once_is_believed_again(void **state)
{
    struct log_check check = having_read(10);
    assert_int_equal(sweep(&check, (struct log){ 0, 8 }), 0);
    assert_int_equal(sweep(&check, (struct log){ 0, 12 }), 2);
    assert_int_equal(sweep(&check, (struct log){ 0, 12 }), 0);
}

static void a_missing_witness_counts_only_where_nothing_compacts(void **state)
{
    for (int is_compacted = 0; is_compacted <= 1; is_compacted++) {
        struct log_check check;
        log_check_init(&check, (struct read_position){ 8, { 7, 7 } }, is_compacted);
        assert_int_equal(log_check_record(&check, (struct witness_record){ 8, 8 }, 0, 0),
                         is_compacted ? LOG_NEW : LOG_OTHER);
    }
}

static void a_position_below_its_witness_is_read_once_that_is_checked(void **state)
{
    struct log_check check;
    const struct read_position at = { 0, { 7, 7 } };
    log_check_init(&check, at, false);
    assert_int_equal(read_on(&check, (struct log){ 2, 10 }), 8);
    log_check_init(&check, at, false);
    assert_int_equal(read_on(&check, (struct log){ 0, 10, 777 }), -1);
}

static void a_record_later_than_its_offset_allows_is_of_another_log(void **state)
{
    struct log_check check;
    log_check_init(&check, READ_POSITION_START, false);
    check.end = 10;
    check.latest_ms = 500;
    assert_int_equal(log_check_record(&check, (struct witness_record){ 0 }, 500, 0), LOG_NEW);
    assert_int_equal(log_check_record(&check, (struct witness_record){ 1 }, 501, 0), LOG_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_log_gives_each_record_once_and_moves_the_witness),
        cmocka_unit_test(another_log_is_found_whatever_its_length),
        cmocka_unit_test(a_trimmed_witness_refutes_nothing),
        cmocka_unit_test(a_log_that_ends_early_once_is_believed_again),
        cmocka_unit_test(a_missing_witness_counts_only_where_nothing_compacts),
        cmocka_unit_test(a_position_below_its_witness_is_read_once_that_is_checked),
        cmocka_unit_test(a_record_later_than_its_offset_allows_is_of_another_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
