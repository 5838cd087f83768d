#include "base/units.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/slice.h"
#include "base/time_text.h"

#define AMOUNT_MAX 9e15                      /* Whole numbers up to here are exact in a double. */
#define TIME_MAX_MS INT64_C(253402300799999) /* The end of the year 9999. */

/* As a number, a time lies between September 2001 and 2100. Epoch seconds, microseconds and dates
 * such as 20300131090000 all fall outside. */
#define EPOCH_MIN_MS INT64_C(1000000000000)
#define EPOCH_MAX_MS INT64_C(4102444800000)

/* Names, the usual one first, with a space between them. Larger units come first. */
struct unit {
    int64_t factor;
    const char *names;
};

static const struct unit duration_units[] = {
    { DAY_MS, "d day days" },
    { HOUR_MS, "h hr hrs hour hours" },
    { MINUTE_MS, "m min mins minute minutes" },
    { SECOND_MS, "s sec secs second seconds" },
    { 1, "ms msec millis millisecond milliseconds" },
    { 7 * DAY_MS, "w week weeks" },
    { 0, NULL },
};

static const struct unit size_units[] = {
    { 1024 * GIB, "TiB Ti" },
    { GIB, "GiB Gi" },
    { MIB, "MiB Mi" },
    { KIB, "KiB Ki" },
    { 1, "B" },
    { INT64_C(1000000000000), "TB" },
    { 1000000000, "GB" },
    { 1000000, "MB" },
    { 1000, "kB" },
    { 0, NULL },
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Reads digits with an optional fraction, but no sign or exponent. */
static bool take_number(const char **text, double *number)
{
    size_t size = strspn(*text, "0123456789.");
    char *end = NULL;
    *number = g_ascii_strtod(*text, &end);
    if (size == 0 || end != *text + size)
        return false;
    *text = skip_spaces(end);
    return true;
}

/* Returns the unit's factor, or 0. */
static int64_t take_unit(const char **text, const struct unit *units)
{
    size_t size = 0;
    while (g_ascii_isalpha((*text)[size]))
        size++;

    for (; units->names; units++) {
        for (const char *name = units->names; *name; name = skip_spaces(name)) {
            size_t name_size = strcspn(name, " ");
            if (name_size == size && g_ascii_strncasecmp(name, *text, size) == 0) {
                *text = skip_spaces(*text + size);
                return units->factor;
            }
            name += name_size;
        }
    }
    return 0;
}

/* `examples` are three units, from the smallest: a large bare number is likely to mean that. */
static int parse_amount(const char *text, const struct unit *units, const char *const examples[3],
                        int64_t *amount, struct error *err)
{
    const char *at = skip_spaces(text);
    double sum = 0;
    int64_t previous_factor = INT64_MAX;
    do {
        double number = 0;
        bool has_number = take_number(&at, &number);
        if (has_number && *at == '\0' && sum == 0) {
            if (number == 0)
                break;
            const char *const *likely = examples + (number < 100);
            return FAIL(err, "\"%.40s\" needs a unit, such as %.15g%s or %.15g%s", text, number,
                        likely[0], number, likely[1]);
        }
        int64_t factor = has_number ? take_unit(&at, units) : 0;
        if (factor == 0)
            return FAIL(err, "\"%.40s\" is not a number with a unit, such as 30%s or 5%s", text,
                        examples[1], examples[2]);
        /* "1h 30m" is one amount, but "1m 5m" is two. */
        if (factor >= previous_factor)
            return FAIL(err, "\"%.40s\" is more than one value; a list needs commas between them",
                        text);
        previous_factor = factor;
        sum += number * (double)factor;
    } while (*at);

    if (sum > AMOUNT_MAX)
        return FAIL(err, "\"%.40s\" is too large", text);
    *amount = llround(sum);
    return 0;
}

/* ISO 8601's PT1H30M, as Java prints a duration, for the caller to free as 1H30M. Any other text
 * comes back as it is, and so do years and months, which have no one length. */
static char *from_iso8601(const char *text)
{
    if (g_ascii_toupper(*text) != 'P' ||
        !g_regex_match_simple(
            "^P([\\d.]+W)?([\\d.]+D)?(T(?=.)([\\d.]+H)?([\\d.]+M)?([\\d.]+S)?)?$(?<!P)", text,
            G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return g_strdup(text);
    return g_strdelimit(g_strdup(text), "PpTt", ' ');
}

int units_parse_duration(const char *text, int64_t *duration_ms, struct error *err)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_autofree char *plain = from_iso8601(trimmed);
    return parse_amount(plain, duration_units, (const char *[]){ "ms", "s", "m" }, duration_ms,
                        err);
}

int units_parse_size(const char *text, int64_t *size_bytes, struct error *err)
{
    bool is_large = g_ascii_strtod(text, NULL) >= 100000;
    return parse_amount(text, size_units, (const char *[]){ is_large ? "B" : "KiB", "MiB", "GiB" },
                        size_bytes, err);
}

int units_parse_delays(const char *text, struct delays *delays, struct error *err)
{
    g_auto(GStrv) items = units_split_list(text);
    size_t count = g_strv_length(items);
    if (count == 0 || count > DELAYS_MAX)
        return FAIL(err, "give 1 to %d delays, such as 500ms, 2s, 1m, not %zu", DELAYS_MAX, count);

    /* Go prints two delays as [1m0s 500ms], which would pass for one. */
    if (count == 1 && *skip_spaces(text) == '[' && strstr(items[0], "s "))
        return FAIL(err, "\"%.40s\" needs commas between the delays", text);

    for (size_t i = 0; i < count; i++) {
        int64_t delay_ms = 0;
        if (units_parse_duration(items[i], &delay_ms, err) != 0)
            return -1;
        delays->ms[i] = (uint64_t)delay_ms;
    }
    delays->count = count;
    return 0;
}

int units_parse_rate(const char *text, double *per_second, struct error *err)
{
    const char *at = skip_spaces(text);
    double count = 0;
    int64_t period_ms = 0;
    if (take_number(&at, &count) && *at == '/') {
        at = skip_spaces(at + 1);
        period_ms = take_unit(&at, duration_units);
    }
    if (period_ms == 0 || *at)
        return FAIL(err, "\"%.40s\" is not a rate, such as 500/s or 20/m", text);

    *per_second = count * SECOND_MS / (double)period_ms;
    if (*per_second < 1.0 / 3600 || *per_second > 1e7)
        return FAIL(err, "\"%.40s\" is not between 1/h and 10000000/s", text);
    return 0;
}

int units_parse_time(const char *text, int64_t *at_ms, struct error *err)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    if (*trimmed && !trimmed[strspn(trimmed, "0123456789.")]) {
        double number = g_ascii_strtod(trimmed, NULL);
        if (number >= EPOCH_MIN_MS / 1e3 && number <= EPOCH_MAX_MS / 1e3)
            return FAIL(err, "\"%.40s\" looks like epoch seconds; give epoch milliseconds", text);
        if (g_ascii_string_to_signed(trimmed, 10, EPOCH_MIN_MS, EPOCH_MAX_MS, at_ms, NULL))
            return 0;
        return FAIL(err,
                    "\"%.40s\" is no plausible time in whole epoch milliseconds; write a date as "
                    "2030-01-31T09:00:00Z",
                    text);
    }

    g_autoptr(GDateTime) time = time_text_parse(trimmed);
    if (!time)
        return FAIL(err,
                    "\"%.60s\" is neither a time with a zone, such as 2030-01-31T09:00:00Z or "
                    "2030-01-31 10:00 +01:00, nor epoch milliseconds",
                    text);
    *at_ms = g_date_time_to_unix(time) * 1000 + (g_date_time_get_microsecond(time) + 999) / 1000;
    return 0;
}

int units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value,
                        struct error *err)
{
    g_autofree char *digits = g_strstrip(g_strdup(text));
    if (!g_ascii_string_to_signed(digits, 10, min, max, value, NULL))
        return FAIL(err, "\"%.40s\" is not a whole number from %" PRId64 " to %" PRId64, text, min,
                    max);
    return 0;
}

static char *format_amount(int64_t amount, const struct unit *units)
{
    while (units->factor > 1 && (amount == 0 || amount % units->factor != 0))
        units++;
    return g_strdup_printf("%" PRId64 "%.*s", amount / units->factor,
                           (int)strcspn(units->names, " "), units->names);
}

char *units_format_duration(int64_t duration_ms)
{
    return format_amount(duration_ms, duration_units);
}

char *units_format_size(int64_t size_bytes)
{
    return format_amount(size_bytes, size_units);
}

char *units_format_time(int64_t at_ms)
{
    at_ms = CLAMP(at_ms, 0, TIME_MAX_MS);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(at_ms / 1000);
    g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");
    return g_strdup_printf("%s.%03dZ", seconds, (int)(at_ms % 1000));
}

/* The inside of [a, b] or ["a", "b"]. A glob such as [ab]-[cd] and the address [::1] are not lists.
 */
static struct slice without_brackets(struct slice list)
{
    if (list.size < 2 || list.data[0] != '[' || list.data[list.size - 1] != ']')
        return list;
    struct slice inside = slice_trim((struct slice){ list.data + 1, list.size - 2 });
    bool is_other = slice_contains(inside, slice_of("]")) || slice_contains(inside, slice_of("::"));
    bool is_list = !is_other || strchr("\"'", inside.data[0]);
    return is_list ? inside : list;
}

char **units_split_list(const char *text)
{
    struct slice list = without_brackets(slice_trim(slice_of(text)));
    g_autofree char *inside = g_strndup(list.data, list.size);
    char **items = g_strsplit(inside, ",", -1);
    size_t kept = 0;
    for (size_t i = 0; items[i]; i++) {
        g_autofree char *raw = items[i];
        struct slice item = slice_unquote(slice_of(raw));
        if (item.size > 0)
            items[kept++] = g_strndup(item.data, item.size);
    }
    items[kept] = NULL;
    return items;
}
