#include "doctor/report.h"

#include <stdio.h>

#include "base/error.h"
#include "base/json.h"

static const char *const verdict_names[] = { "ok", "note", "warn", "fail" };

/* A broker's words and a file's name must not steer the terminal. */
static void print_line(const char *verdict, const char *label, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    printf("%-4s  %-11s  ", verdict, label);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        if (g_unichar_isprint(g_utf8_get_char(at)))
            fwrite(at, 1, (size_t)(g_utf8_next_char(at) - at), stdout);
        else
            putchar(' ');
    }
    putchar('\n');
}

static void print_finding(struct report *report, const char *mend)
{
    const char *verdict = verdict_names[report->verdict];
    if (report->is_json) {
        json_t *line = json_pack("{s:s, s:s, s:o, s:o}", "check", report->check, "verdict", verdict,
                                 "message", json_text(slice_of(report->message)), "mend",
                                 mend ? json_text(slice_of(mend)) : json_null());
        json_dumpf(line, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        json_decref(line);
        putchar('\n');
    } else {
        print_line(verdict, report->check, report->message);
        if (mend)
            print_line("", "    to mend", mend);
    }
    fflush(stdout);
    report->counts[report->verdict]++;
    g_clear_pointer(&report->message, g_free);
}

void report_add(struct report *report, enum verdict verdict, const char *check, const char *format,
                ...)
{
    INVARIANT(!report->message);
    va_list arguments;
    va_start(arguments, format);
    report->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    report->verdict = verdict;
    report->check = check;
    if (verdict == VERDICT_OK)
        print_finding(report, NULL);
}

void report_mend(struct report *report, const char *format, ...)
{
    INVARIANT(report->message);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *mend = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_finding(report, mend);
}

int report_troubles(const struct report *report)
{
    return report->counts[VERDICT_WARN] + report->counts[VERDICT_FAIL];
}

void report_end(const struct report *report)
{
    INVARIANT(!report->message);
    int failures = report->counts[VERDICT_FAIL], warnings = report->counts[VERDICT_WARN];
    if (!report->is_json)
        printf("\n%d failure%s, %d warning%s\n", failures, failures == 1 ? "" : "s", warnings,
               warnings == 1 ? "" : "s");
}
