#include "base/error.h"

#include <stdlib.h>

static void print_bug(const char *text)
{
    g_printerr("%s\n", text);
}

void (*invariant_report)(const char *text) = print_bug;

void error_format(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
}

void error_wrap(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *context = g_strdup_vprintf(format, args);
    va_end(args);

    struct error cause = *err;
    error_format(err, "%s: %s", context, cause.text);
}

void invariant_broken(const char *condition, const char *file, int line)
{
    struct error err;
    error_format(&err, "a bug in retryd: %s does not hold at %s:%d", condition, file, line);
    invariant_report(err.text);
    abort();
}
