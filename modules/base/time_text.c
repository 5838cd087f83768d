#include "base/time_text.h"

#include <string.h>

#define MONTHS "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"

#define WEEKDAY "(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN),? +)?"
#define YEAR "(?<year>\\d{4})"
#define MONTH "(?<month>" MONTHS ")"
#define DAY "(?<day>\\d\\d?)"
#define CLOCK "(?<minute>\\d\\d:\\d\\d)(?<second>:\\d\\d(?:[.,]\\d+)?)? *"
#define ZONE "(?:(?:UTC|GMT)?(?<offset>[+-]\\d\\d(?::?\\d\\d)?)|Z|UTC|GMT)"

/* What only repeats the zone: Java's [Europe/Paris], JavaScript's (Central European Time), and
 * Go's CET or +04, with its monotonic reading. */
#define REMARK "(?: *\\[[^]]+\\]| \\(.+\\)|(?<=\\d{4}) (?:[A-Z]{3,5}|[+-]\\d+)(?: M=[+-][\\d.]+)?)?"

/* Each line has one order of the parts: ISO 8601 and SQL; e-mail and HTTP; JavaScript; date(1) and
 * java.util.Date. */
static const char spellings[] =
    "^(?:" YEAR "-(?<month>\\d\\d)-" DAY "[T ]" CLOCK ZONE REMARK /* 2031-03-04 18:19 +01 */
    "|" WEEKDAY DAY " " MONTH " " YEAR " " CLOCK ZONE REMARK      /* Tue, 4 Mar 2031 18:19 GMT */
    "|" WEEKDAY MONTH " " DAY " " YEAR " " CLOCK ZONE REMARK      /* Tue Mar 04 2031 18:19 GMT */
    "|" WEEKDAY MONTH " +" DAY " " CLOCK ZONE " " YEAR            /* Tue Mar 4 18:19 UTC 2031 */
    ")$";

static char *part(const GMatchInfo *match, const char *name, const char *fallback)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return g_strdup(text && *text ? text : fallback);
}

static char *to_iso8601(const GMatchInfo *match)
{
    g_autofree char *year = part(match, "year", ""), *month = part(match, "month", "");
    g_autofree char *day = part(match, "day", ""), *minute = part(match, "minute", "");
    g_autofree char *second = part(match, "second", ":00"), *offset = part(match, "offset", "Z");
    static const char months[] = MONTHS;
    const char *named = strstr(months, month);
    int number = (int)(named ? (named - months) / 4 + 1 : g_ascii_strtoll(month, NULL, 10));
    return g_strdup_printf("%s-%02d-%s%sT%s%s%s", year, number, day[1] ? "" : "0", day, minute,
                           second, offset);
}

GDateTime *time_text_parse(const char *text)
{
    g_autofree char *upper = g_ascii_strup(text, -1);
    GDateTime *time = g_date_time_new_from_iso8601(upper, NULL);
    if (time)
        return time;

    static GRegex *regex;
    if (!regex)
        regex = g_regex_new(spellings, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, upper, 0, &match))
        return NULL;
    g_autofree char *iso = to_iso8601(match);
    return g_date_time_new_from_iso8601(iso, NULL);
}
