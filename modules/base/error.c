#include "base/error.h"

#include <stdlib.h>

#include "base/log.h"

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
    log_error("a bug in retryd: %s does not hold at %s:%d", condition, file, line);
    abort();
}
