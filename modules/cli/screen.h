/* What the operators' commands print. Everything passes through here, so that no control character
 * from a record reaches the terminal. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include <stdio.h>

#include "base/json.h"

/* Text for the caller to free, with control characters, invisible characters and bytes that are
 * not UTF-8 written as \n, \x1b or \u202e. */
char *screen_escape(struct slice bytes);

/* Print one escaped line: a result to standard output, a remark to standard error. */
void screen_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void screen_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Print one line of JSON, with the same characters as \uXXXX escapes. */
void screen_json(const json_t *json);
void screen_json_text(struct slice text);

/* The columns of the terminal behind a stream, or 0 if it is not one. */
size_t screen_columns(FILE *stream);

/* The columns that escaped text takes. */
size_t screen_width(const char *text);

/* Shortens escaped text in place, ending it with "..." if it was wider. */
void screen_cut(char *text, size_t width);

/* Short texts by value, for use within one expression: screen_count(n).text. */
struct phrase {
    char text[64];
};

struct phrase screen_count(int64_t count);                    /* 200,000 */
struct phrase screen_amount(int64_t count, const char *noun); /* 1 record, 2 records */
struct phrase screen_span(int64_t span_ms);                   /* 3m20s */
struct phrase screen_moment(int64_t at_ms);                   /* 3m20s ago, in 5s */

#endif
