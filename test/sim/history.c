#include "history.h"

#include <stdio.h>

#include "base/log.h"

struct history history;

void history_tell(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    printf("%10.4f %-5s %s\n", (double)world.now_us / 1e6, world.host ? world.host->name : "",
           text);
}

void history_mix(uint64_t number)
{
    history.digest = (history.digest ^ number ^ (uint64_t)world.now_us << 24) * 0x100000001b3;
    history.digest ^= history.digest >> 29;
}

void blame(const char *rule, const char *format, ...)
{
    if (*history.rule)
        return;
    g_strlcpy(history.rule, rule, sizeof history.rule);
    va_list args;
    va_start(args, format);
    g_vsnprintf(history.detail, sizeof history.detail, format, args);
    va_end(args);
    TELL("BROKEN: %s: %s", rule, history.detail);
}

/* The nodes' logs are part of the story. These are linked in with --wrap, since base/log.c goes by
 * the real clock. */
void write_log(enum log_level level, json_t *fields, const char *format,
               ...) __asm__("__wrap_log_write") G_GNUC_PRINTF(3, 4);
bool is_due(int64_t *logged_ms) __asm__("__wrap_log_is_due");
bool passes(struct log_gate *gate, enum log_level level) __asm__("__wrap_log_gate_pass");

void write_log(enum log_level level, json_t *fields, const char *format, ...)
{
    json_decref(fields);
    if (!history.is_told || (world.host && world.host->is_dead))
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    history_tell("[%s] %s", log_level_names[level], text);
}

bool is_due(int64_t *logged_ms)
{
    bool is_time = wall_ms() - *logged_ms >= SECOND_MS;
    if (is_time)
        *logged_ms = wall_ms();
    return is_time;
}

bool passes(struct log_gate *gate, enum log_level level)
{
    return level > LOG_LEVEL_INFO;
}
