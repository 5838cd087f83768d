/* One line an event on standard error: JSON, or readable text on a terminal.
 * Never pass a payload, a handler's error message or a secret. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/json.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR };
enum log_format { LOG_FORMAT_AUTO, LOG_FORMAT_JSON, LOG_FORMAT_TEXT };

/* The names of the two enums' values, each list ending in NULL. */
extern const char *const log_level_names[];
extern const char *const log_format_names[];

void log_setup(enum log_level level, enum log_format format);

/* Takes over fields, an object or NULL. */
void log_write(enum log_level level, json_t *fields, const char *format, ...) G_GNUC_PRINTF(3, 4);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, NULL, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, NULL, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, NULL, __VA_ARGS__)

/* Keeps one kind of line from flooding the log. */
struct log_gate {
    int64_t opened_ms;
    int64_t asked;
};

enum { LOG_GATE_LINES = 100 };

/* Whether to write such a line now: LOG_GATE_LINES a second, or all at the debug level.
 * Says how many were left out when it next opens. */
bool log_gate_pass(struct log_gate *gate, enum log_level level);

/* Whether a lasting trouble is worth a line again: at once, then every 30 seconds. */
bool log_is_due(int64_t *logged_ms);

#endif
