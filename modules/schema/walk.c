#include "schema/walk.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/time_text.h"

#define EXACT_MAX ((INT64_C(1) << 53) - 1)
#define YEAR_1_S INT64_C(-62135596800)
#define YEAR_10000_S INT64_C(253402300800)

enum { DAY_S = 86400, STEP_BYTES_MAX = 60 };

int walk_enter(struct walk *walk)
{
    if (walk->depth >= WALK_DEPTH_MAX)
        return FAIL(walk->err, "is nested more than %d deep", WALK_DEPTH_MAX);
    if (walk->out && walk->out->len > WALK_OUT_MAX)
        return FAIL(walk->err, "comes to more than %d MiB", WALK_OUT_MAX >> 20);
    walk->depth++;
    return 0;
}

int walk_leave(struct walk *walk, int rc)
{
    walk->depth--;
    return rc;
}

int walk_blame(struct walk *walk, const char *member)
{
    struct slice step = slice_cut(slice_of(member), STEP_BYTES_MAX);
    g_string_prepend_len(walk->path, step.data, (gssize)step.size);
    g_string_prepend_c(walk->path, '.');
    return -1;
}

int walk_blame_index(struct walk *walk, size_t index)
{
    g_autofree char *step = g_strdup_printf("[%zu]", index);
    g_string_prepend(walk->path, step);
    return -1;
}

void show_comma(struct walk *walk)
{
    char last = walk->out->str[walk->out->len - 1];
    if (last != '{' && last != '[')
        g_string_append_c(walk->out, ',');
}

int show_name(struct walk *walk, struct slice name)
{
    show_comma(walk);
    int rc = show_string(walk, name);
    g_string_append_c(walk->out, ':');
    return rc;
}

int show_string(struct walk *walk, struct slice text)
{
    json_auto_t *json = json_stringn(slice_data(text), text.size);
    if (!json)
        return FAIL(walk->err, "is not UTF-8");
    json_append(walk->out, json);
    return 0;
}

int take_string(struct walk *walk, const json_t *json, struct slice *text)
{
    *text = json_slice(json);
    return text->data ? 0 : FAIL(walk->err, "must be a string");
}

void show_bytes(struct walk *walk, struct slice bytes)
{
    json_auto_t *json = json_base64((struct slice){ slice_data(bytes), bytes.size });
    json_append(walk->out, json);
}

GString *take_bytes(struct walk *walk, const json_t *json)
{
    GString *bytes = json_is_string(json) ? slice_from_base64(json_slice(json)) : NULL;
    if (!bytes)
        error_format(walk->err, "must be bytes, as a string of standard padded base64");
    return bytes;
}

int take_boolean(struct walk *walk, const json_t *json, uint64_t *bit)
{
    *bit = json_is_true(json);
    return json_is_boolean(json) ? 0 : FAIL(walk->err, "must be true or false");
}

void show_integer(struct walk *walk, int64_t number)
{
    const char *quote = number > EXACT_MAX || number < -EXACT_MAX ? "\"" : "";
    g_string_append_printf(walk->out, "%s%" PRId64 "%s", quote, number, quote);
}

void show_unsigned(struct walk *walk, uint64_t number)
{
    const char *quote = number > EXACT_MAX ? "\"" : "";
    g_string_append_printf(walk->out, "%s%" PRIu64 "%s", quote, number, quote);
}

/* NULL unless it is a string without a NUL. */
static const char *text_of(const json_t *json)
{
    return slice_is_text(json_slice(json)) ? json_string_value(json) : NULL;
}

int take_integer(struct walk *walk, const json_t *json, int64_t min, int64_t max, int64_t *number)
{
    double real = json_real_value(json);
    bool is_whole = json_is_real(json) && fabs(real) <= (double)EXACT_MAX && real == floor(real);
    *number = is_whole ? (int64_t)real : json_integer_value(json);
    if (text_of(json) ? g_ascii_string_to_signed(text_of(json), 10, min, max, number, NULL)
                      : (is_whole || json_is_integer(json)) && *number >= min && *number <= max)
        return 0;
    return FAIL(walk->err, "must be a whole number from %" PRId64 " to %" PRId64, min, max);
}

int take_unsigned(struct walk *walk, const json_t *json, uint64_t *number)
{
    if (text_of(json) ? g_ascii_string_to_unsigned(text_of(json), 10, 0, UINT64_MAX, number, NULL)
                      : take_integer(walk, json, 0, INT64_MAX, (int64_t *)number) == 0)
        return 0;
    return FAIL(walk->err, "must be a whole number from 0 to %" PRIu64, UINT64_MAX);
}

union real {
    double wide;
    uint64_t wide_bits;
    float narrow;
    uint32_t narrow_bits;
};

static uint64_t bits_of(double number, size_t size)
{
    return size == sizeof(float) ? (union real){ .narrow = (float)number }.narrow_bits
                                 : (union real){ .wide = number }.wide_bits;
}

static double real_of(uint64_t bits, size_t size)
{
    return size == sizeof(float) ? (union real){ .narrow_bits = (uint32_t)bits }.narrow
                                 : (union real){ .wide_bits = bits }.wide;
}

static const char *name_of_odd(double number)
{
    return isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

void show_real(struct walk *walk, uint64_t bits, size_t size)
{
    double number = real_of(bits, size);
    if (!isfinite(number)) {
        g_string_append_printf(walk->out, "\"%s\"", name_of_odd(number));
        return;
    }
    /* The fewest digits that give the same bits. */
    static const char *const formats[] = {
        "%.6g", "%.7g", "%.8g", "%.9g", "%.15g", "%.16g", "%.17g"
    };
    char text[G_ASCII_DTOSTR_BUF_SIZE] = "";
    for (size_t i = size == sizeof(float) ? 0 : 4; i < G_N_ELEMENTS(formats); i++) {
        g_ascii_formatd(text, sizeof text, formats[i], number);
        if (bits_of(g_ascii_strtod(text, NULL), size) == bits)
            break;
    }
    g_string_append_printf(walk->out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

int take_real(struct walk *walk, const json_t *json, size_t size, uint64_t *bits)
{
    const double odd[] = { NAN, INFINITY, -INFINITY };
    for (size_t i = 0; i < G_N_ELEMENTS(odd); i++) {
        *bits = bits_of(odd[i], size);
        if (slice_is(json_slice(json), name_of_odd(odd[i])))
            return 0;
    }
    *bits = bits_of(json_number_value(json), size);
    if (json_is_number(json) && isfinite(real_of(*bits, size)))
        return 0;
    return FAIL(walk->err, "must be a number that a %s can hold",
                size == sizeof(float) ? "float" : "double");
}

uint64_t little_endian_read(struct slice bytes)
{
    uint64_t bits = 0;
    memcpy(&bits, slice_data(bytes), MIN(bytes.size, sizeof bits));
    return GUINT64_FROM_LE(bits);
}

void little_endian_append(GString *out, uint64_t bits, size_t size)
{
    bits = GUINT64_TO_LE(bits);
    g_string_append_len(out, (char *)&bits, (gssize)size);
}

static void negate(uint8_t *bytes, size_t size)
{
    unsigned carry = 1;
    for (size_t i = size; i-- > 0; carry >>= 8)
        bytes[i] = (uint8_t)(carry += (uint8_t)~bytes[i]);
}

int show_decimal(struct walk *walk, struct slice unscaled, int scale)
{
    if (unscaled.size > DECIMAL_BYTES_MAX)
        return FAIL(walk->err, "is a decimal of more than %d bytes", DECIMAL_BYTES_MAX);
    uint8_t bytes[DECIMAL_BYTES_MAX] = { 0 };
    memcpy(bytes, slice_data(unscaled), unscaled.size);
    bool is_negative = bytes[0] & 0x80;
    if (is_negative)
        negate(bytes, unscaled.size);

    g_autoptr(GString) digits = g_string_new(NULL);
    for (unsigned left = 1; left != 0 || (int)digits->len <= scale;) {
        unsigned rest = left = 0;
        for (size_t i = 0; i < unscaled.size; i++) {
            rest = rest << 8 | bytes[i];
            left |= bytes[i] = (uint8_t)(rest / 10);
            rest %= 10;
        }
        g_string_prepend_c(digits, (char)('0' + rest));
    }
    if (scale > 0)
        g_string_insert_c(digits, (gssize)digits->len - scale, '.');
    g_string_append_printf(walk->out, "\"%s%s\"", is_negative ? "-" : "", digits->str);
    return 0;
}

/* Appends exactly `scale` digits of a fraction. Returns false if that changes its value. */
static bool append_fraction(GString *digits, const char *text, size_t scale)
{
    for (size_t i = 0; i < scale; i++)
        g_string_append_len(digits, *text ? text++ : "0", 1);
    return strspn(text, "0") == strlen(text);
}

/* Returns NULL if it is too large. */
static GString *twos_complement(const char *digits, bool is_negative)
{
    uint8_t bytes[DECIMAL_BYTES_MAX + 2] = { 0 };
    for (; *digits && bytes[0] == 0; digits++) {
        unsigned carry = (unsigned)(*digits - '0');
        for (size_t i = sizeof bytes; i-- > 0; carry >>= 8)
            bytes[i] = (uint8_t)(carry += bytes[i] * 10U);
    }
    if (is_negative)
        negate(bytes, sizeof bytes);
    size_t start = 0;
    for (size_t i = 1; i < sizeof bytes && bytes[i - 1] == (bytes[i] & 0x80 ? 0xff : 0); i++)
        start = i;
    size_t size = sizeof bytes - start;
    return size > DECIMAL_BYTES_MAX ? NULL : g_string_new_len((char *)bytes + start, (gssize)size);
}

GString *take_decimal(struct walk *walk, const json_t *json, int scale, int64_t precision)
{
    /* A number with a point has been through a double, and may have lost digits. */
    g_autofree char *text = json_is_integer(json) ? json_dumps(json, JSON_ENCODE_ANY)
                                                  : g_strdup(text_of(json) ? text_of(json) : "");
    if (!g_regex_match_simple("^-?\\d+(\\.\\d+)?\\z", text, G_REGEX_RAW, 0)) {
        error_format(walk->err, "must be a decimal in quotes, such as \"12.50\"");
        return NULL;
    }
    const char *whole = text + (*text == '-'), *point = strchrnul(text, '.');
    g_autoptr(GString) digits = g_string_new_len(whole, point - whole);
    if (!append_fraction(digits, *point ? point + 1 : "", (size_t)scale)) {
        error_format(walk->err, "may have %d digits after the point, and no more", scale);
        return NULL;
    }
    const char *first = digits->str + strspn(digits->str, "0");
    GString *bytes = precision > 0 && (int64_t)strlen(first) > precision
                         ? NULL
                         : twos_complement(first, *text == '-');
    if (!bytes)
        error_format(walk->err, "has more digits than its precision of %" PRId64, precision);
    return bytes;
}

bool show_time(struct walk *walk, struct moment moment, enum time_form form)
{
    struct tm parts;
    if (moment.seconds < (form == TIME_OF_DAY ? 0 : YEAR_1_S) ||
        moment.seconds >= (form == TIME_OF_DAY ? DAY_S : YEAR_10000_S) ||
        !gmtime_r(&(time_t){ moment.seconds }, &parts))
        return false;
    GString *out = walk->out;
    g_string_append_c(out, '"');
    if (form != TIME_OF_DAY)
        g_string_append_printf(out, "%04d-%02d-%02d%s", parts.tm_year + 1900, parts.tm_mon + 1,
                               parts.tm_mday, form == TIME_DATE ? "" : "T");
    if (form != TIME_DATE)
        g_string_append_printf(out, "%02d:%02d:%02d", parts.tm_hour, parts.tm_min, parts.tm_sec);
    for (; moment.digits > 0 && moment.fraction % 1000 == 0; moment.digits -= 3)
        moment.fraction /= 1000;
    if (moment.digits > 0)
        g_string_append_printf(out, ".%0*" PRId64, moment.digits, moment.fraction);
    g_string_append(out, form == TIME_INSTANT ? "Z\"" : "\"");
    return true;
}

int take_time(struct walk *walk, const json_t *json, enum time_form form, struct moment *moment)
{
    static const struct {
        const char *before, *after, *example;
    } forms[] = {
        [TIME_INSTANT] = { "", "", "a time such as \"2030-01-31T09:00:00Z\"" },
        [TIME_LOCAL] = { "", "Z", "a time without a zone, such as \"2030-01-31T09:00:00\"" },
        [TIME_DATE] = { "", "T00:00:00Z", "a date such as \"2030-01-31\"" },
        [TIME_OF_DAY] = { "1970-01-01T", "Z", "a time of day such as \"09:00:00\"" },
    };
    /* GLib would round the fraction, so it is taken out first. */
    g_auto(GStrv) parts = g_regex_split_simple("(?<=:\\d\\d:\\d\\d)[.,](\\d+)",
                                               text_of(json) ? text_of(json) : "", G_REGEX_RAW, 0);
    guint count = g_strv_length(parts);
    g_autofree char *whole = g_strconcat(forms[form].before, count > 0 ? parts[0] : "",
                                         count > 2 ? parts[2] : "", forms[form].after, NULL);
    g_autoptr(GDateTime) time = count <= 3 ? time_text_parse(whole) : NULL;
    if (!time || g_date_time_get_microsecond(time) != 0)
        return FAIL(walk->err, "must be %s", forms[form].example);

    g_autoptr(GString) digits = g_string_new("0");
    if (!append_fraction(digits, count > 1 ? parts[1] : "", (size_t)moment->digits))
        return FAIL(walk->err, "may have %d digits after the second, and no more", moment->digits);
    moment->seconds = g_date_time_to_unix(time);
    moment->fraction = g_ascii_strtoll(digits->str, NULL, 10);
    return 0;
}
