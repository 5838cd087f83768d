#include "base/clock.h"
#include "expect.h"

static struct error err;

struct reading {
    const char *text;
    int64_t value;
};

struct mistake {
    const char *text, *advice;
};

static void durations_are_read_as_people_write_them(void **state)
{
    const struct reading readings[] = {
        { "500ms", 500 },
        { "1.5s", 1500 },
        { ".5s", 500 },
        { "0", 0 },
        { "7d", 7 * DAY_MS },
        { " 2 Minutes\r\n", 2 * MINUTE_MS },
        { "1H30M", 5400000 },
        { "1h 30m", 5400000 },
        { "1.1h", 3960000 },
        { "007s", 7000 },
        { "PT5M", 300000 },
        { "pt0.5s", 500 },
        { "P1DT2H", 26 * HOUR_MS },
        { "P2W", 14 * DAY_MS },
        { "1h0m0s", HOUR_MS },
        { "250 millis", 250 },
        { "1m 1s 1ms", 61001 },
    };
    EACH (reading, readings) {
        int64_t ms = -1;
        assert_int_equal(units_parse_duration(reading->text, &ms, &err), 0);
        assert_int_equal(ms, reading->value);
    }
}

static void a_doubtful_duration_is_refused_with_the_mend(void **state)
{
    const struct mistake mistakes[] = {
        { "15", "\"15\" needs a unit, such as 15s or 15m" },
        { "1000", "such as 1000ms or 1000s" },
        { "P1M", "\"P1M\" is not a number with a unit" },
        { "PT", "\"PT\" is not" },
        { "PT-5M", "such as 30s" },
        { "", "such as 30s" },
        { "-5s", "such as 30s" },
        { "1e3s", "such as 30s" },
        { "0x10s", "such as 30s" },
        { "1,5s", "such as 30s" },
        { "1.2.3s", "such as 30s" },
        { "1m30", "such as 30s" },
        { "2 months", "such as 30s" },
        { "inf", "such as 30s" },
        { "1m 5m", "more than one value" },
        { "30s 1m", "more than one value" },
        { "99999999999999999999d", "too large" },
    };
    int64_t ms = 0;
    EACH (mistake, mistakes)
        assert_fails(units_parse_duration(mistake->text, &ms, &err), mistake->advice);
}

static void a_policy_has_one_to_a_thousand_delays_with_commas(void **state)
{
    struct delays delays;
    assert_int_equal(units_parse_delays("500ms,2s , 1h 30m,", &delays, &err), 0);
    assert_int_equal(delays.count, 3);
    assert_memory_equal(delays.ms, ((uint64_t[]){ 500, 2000, 5400000 }), 3 * sizeof(uint64_t));
    assert_fails(units_parse_delays("1m 5m 30m", &delays, &err), "needs commas");
    assert_fails(units_parse_delays("[1m0s 500ms]", &delays, &err), "needs commas");
    assert_fails(units_parse_delays("[]", &delays, &err), "give 1 to 1000 delays");
    const char *const lists[] = { "[\"5m\",\"10m\"]", "['5m', '10m']", " [PT5M, PT10M] ",
                                  "\"5m\", \"10m\"" };
    EACH (list, lists) {
        assert_int_equal(units_parse_delays(*list, &delays, &err), 0);
        assert_int_equal(delays.count, 2);
        assert_memory_equal(delays.ms, ((uint64_t[]){ 300000, 600000 }), 2 * sizeof(uint64_t));
    }
    g_auto(GStrv) globs = units_split_list("[ab]-*, x-[cd]");
    assert_string_equal(globs[0], "[ab]-*");
    assert_fails(units_parse_delays(" , ", &delays, &err), "give 1 to 1000 delays");

    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append(text, "1s,");
    assert_int_equal(units_parse_delays(text->str, &delays, &err), 0);
    assert_int_equal(delays.count, 1000);
    assert_fails(units_parse_delays(g_string_append(text, "1s")->str, &delays, &err), "not 1001");
}

static void sizes_tell_binary_from_decimal_units(void **state)
{
    const struct reading readings[] = {
        { "10GiB", 10 * GIB }, { "10 gb", 10000000000 }, { "512Mi", 512 * MIB },
        { "1.5KiB", 1536 },    { "1KB", 1000 },          { "7B", 7 },
    };
    int64_t bytes = 0;
    EACH (reading, readings) {
        assert_int_equal(units_parse_size(reading->text, &bytes, &err), 0);
        assert_int_equal(bytes, reading->value);
    }
    assert_fails(units_parse_size("64", &bytes, &err), "such as 64MiB or 64GiB");
    assert_fails(units_parse_size("1048576", &bytes, &err), "such as 1048576B");
    assert_fails(units_parse_size("10G", &bytes, &err), "such as 30MiB");
}

static void a_rate_needs_its_period_and_has_limits(void **state)
{
    double rate = 0;
    assert_int_equal(units_parse_rate("500/s", &rate, &err), 0);
    assert_true(rate == 500);
    assert_int_equal(units_parse_rate(" 30 / Min ", &rate, &err), 0);
    assert_true(rate == 0.5);
    assert_int_equal(units_parse_rate("1/h", &rate, &err), 0);
    assert_int_equal(units_parse_rate("10000000/s", &rate, &err), 0);
    assert_fails(units_parse_rate("500", &rate, &err), "such as 500/s");
    assert_fails(units_parse_rate("1,000/s", &rate, &err), "such as 500/s");
    assert_fails(units_parse_rate("5/10s", &rate, &err), "such as 500/s");
    assert_fails(units_parse_rate("0/s", &rate, &err), "between 1/h and");
    assert_fails(units_parse_rate("10000001/s", &rate, &err), "between 1/h and");
}

static void a_time_is_never_read_as_earlier_than_it_was_meant(void **state)
{
    const struct reading readings[] = {
        { "1700000000123", 1700000000123 },
        { "2023-11-14T22:13:20Z", 1700000000000 },
        { " 2023-11-14t22:13:20.123z ", 1700000000123 },
        { "2023-11-14 23:13:20+01:00", 1700000000000 },
        { "2023-11-14T22:13:20.000100Z", 1700000000001 },
    };
    int64_t ms = 0;
    EACH (reading, readings) {
        assert_int_equal(units_parse_time(reading->text, &ms, &err), 0);
        assert_int_equal(ms, reading->value);
    }
    assert_fails(units_parse_time("1700000000", &ms, &err), "epoch seconds");
    assert_fails(units_parse_time("2023-11-14T22:13:20", &ms, &err), "with a zone");
    assert_fails(units_parse_time("2023-02-30T00:00:00Z", &ms, &err), "with a zone");
    assert_fails(units_parse_time("1700000000123456", &ms, &err), "epoch milliseconds");
}

static void a_time_is_read_as_languages_and_databases_print_it(void **state)
{
    const char *const spellings[] = {
        "2031-03-04T18:19Z",                                         /* Java's OffsetDateTime */
        "2031-03-04T19:19+01:00[Europe/Paris]",                      /* Java's ZonedDateTime */
        "Tue Mar 04 18:19:00 UTC 2031",                              /* java.util.Date */
        "Tue Mar  4 19:19:00 +01 2031",                              /* date(1) */
        "2031-03-04 19:19:00 +0100 CET m=+0.000012",                 /* Go */
        "2031-03-04 22:19:00 +0400 +04",                             /* Go */
        "2031-03-04 14:49:00-03:30",                                 /* Python */
        "2031-03-04 18:19:00+00",                                    /* PostgreSQL */
        "2031-03-04 23:49:00.0000000 +05:30",                        /* SQL Server */
        "2031-03-04 18:19:00 UTC",                                   /* Ruby, BigQuery */
        "2031-03-04T18:19:00,000+0000",                              /* log4j */
        "Tue Mar 04 2031 13:19:00 GMT-0500 (Eastern Standard Time)", /* JavaScript */
        "Tue, 4 Mar 2031 18:19:00 GMT",                              /* HTTP */
        "20310304T181900Z",
    };
    EACH (text, spellings) {
        int64_t ms = 0;
        if (units_parse_time(*text, &ms, &err) != 0)
            fail_msg("%s", err.text);
        assert_int_equal(ms, INT64_C(1930414740000));
    }
}

static void a_time_that_leaves_doubt_is_refused(void **state)
{
    const struct mistake mistakes[] = {
        { "20200101000000", "no plausible time" },
        { "202001010000", "no plausible time" },
        { "20200101", "no plausible time" },
        { "0", "no plausible time" },
        { "1700000000.5", "epoch seconds" },
        { "-1700000000000", "with a zone" },
        { "2031-03-04", "with a zone" },
        { "2031-03-04T18:19", "with a zone" },
        { "2031-03-04 18:19:00 CST", "with a zone" },
        { "2031-03-04 18:19:00 UTC +0100", "with a zone" },
        { "2031-03-04 06:19:00 PM +01:00", "with a zone" },
        { "03/04/2031 18:19:00 +01:00", "with a zone" },
        { "2031-13-04 18:19Z", "with a zone" },
    };
    int64_t ms = 0;
    EACH (mistake, mistakes)
        assert_fails(units_parse_time(mistake->text, &ms, &err), mistake->advice);
}

static void what_is_formatted_is_read_back(void **state)
{
    const int64_t amounts[] = { 0, 1, 999, 1000, 1024, 90000, 7 * DAY_MS, 10 * GIB, 1700000000123 };
    EACH (amount, amounts) {
        g_autofree char *duration = units_format_duration(*amount);
        g_autofree char *size = units_format_size(*amount);
        int64_t ms = -1, bytes = -1;
        assert_int_equal(units_parse_duration(duration, &ms, &err), 0);
        assert_int_equal(units_parse_size(size, &bytes, &err), 0);
        assert_int_equal(ms, *amount);
        assert_int_equal(bytes, *amount);
    }
    g_autofree char *hour = units_format_duration(60 * MINUTE_MS);
    g_autofree char *time = units_format_time(1700000000007), *never = units_format_time(NEVER);
    assert_string_equal(hour, "1h");
    assert_string_equal(time, "2023-11-14T22:13:20.007Z");
    assert_string_equal(never, "9999-12-31T23:59:59.999Z");
}

static void adding_a_delay_saturates(void **state)
{
    assert_int_equal(clock_add(-5, 7), 2);
    assert_int_equal(clock_add(1, INT64_MAX), NEVER);
    assert_int_equal(clock_add(-1, UINT64_MAX), NEVER);
}

int main(void)
{
    const struct CMUnitTest units[] = {
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(a_doubtful_duration_is_refused_with_the_mend),
        cmocka_unit_test(a_policy_has_one_to_a_thousand_delays_with_commas),
        cmocka_unit_test(sizes_tell_binary_from_decimal_units),
        cmocka_unit_test(a_rate_needs_its_period_and_has_limits),
        cmocka_unit_test(a_time_is_never_read_as_earlier_than_it_was_meant),
        cmocka_unit_test(a_time_is_read_as_languages_and_databases_print_it),
        cmocka_unit_test(a_time_that_leaves_doubt_is_refused),
        cmocka_unit_test(what_is_formatted_is_read_back),
        cmocka_unit_test(adding_a_delay_saturates),
    };
    return cmocka_run_group_tests(units, NULL, NULL);
}
