/* What doctor finds, written to standard output as it goes. */
#ifndef DOCTOR_REPORT_H
#define DOCTOR_REPORT_H

#include <glib.h>
#include <stdbool.h>

enum verdict { VERDICT_OK, VERDICT_NOTE, VERDICT_WARN, VERDICT_FAIL, VERDICT_COUNT };

struct report {
    bool is_json;
    int counts[VERDICT_COUNT];

    /* The finding that waits for its remedy. */
    enum verdict verdict;
    const char *check;
    char *message;
};

/* `check` is static text. Anything but VERDICT_OK must be followed by report_mend. */
void report_add(struct report *report, enum verdict verdict, const char *check, const char *format,
                ...) G_GNUC_PRINTF(4, 5);

void report_mend(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* How many warnings and failures there have been. */
int report_troubles(const struct report *report);

void report_end(const struct report *report);

#endif
