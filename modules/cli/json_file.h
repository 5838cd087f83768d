/* Reads JSON values from a file: one on each line, or each over several, as jq prints them. */
#ifndef CLI_JSON_FILE_H
#define CLI_JSON_FILE_H

#include <stdio.h>

#include "base/json.h"

struct json_found {
    int64_t line;  /* Where it starts, or where its mistake is. */
    json_t *value; /* Borrowed. NULL if it cannot be read. */
    size_t size_bytes;
    const char *problem; /* Why not. */
};

/* Goes on after a value that cannot be read. Fails if the file cannot be, or if `visit` does. */
MUST_CHECK int json_file_read(FILE *file,
                              int (*visit)(void *context, const struct json_found *found),
                              void *context, struct error *err);

#endif
