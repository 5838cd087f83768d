/* Expected failures travel up as text; broken invariants stop the process. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <glib.h>

#define MUST_CHECK __attribute__((warn_unused_result))

/* Stays on in every build. Never use it on outside input. */
#define INVARIANT(condition)                                                                       \
    ((condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))

struct error {
    char text[1024];
};

void error_format(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sets the text and gives -1, so that a function can `return FAIL(...)`. */
#define FAIL(err, ...) (error_format(err, __VA_ARGS__), -1)

/* Puts context in front of the text, as "context: text". */
void error_wrap(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Tells of a broken invariant: on standard error, or after log_setup in the log. */
extern void (*invariant_report)(const char *text);

_Noreturn void invariant_broken(const char *condition, const char *file, int line);

#endif
