/* Tables of JSON objects, a row each. On a terminal the last column is cut to fit. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "base/json.h"

enum cell {
    CELL_TEXT,   /* A string or a number as it is, whole, so that it can be copied. */
    CELL_COUNT,  /* To the right, with commas. */
    CELL_MOMENT, /* Epoch milliseconds, as "5m ago" or "in 5m". */
    CELL_BYTES,  /* A key, shortened. */
};

/* A list of these ends with one that has no title. */
struct column {
    const char *title;
    const char *member;
    enum cell cell;
};

enum { TABLE_COLUMNS_MAX = 12 };

/* Start with all but `columns` zero. */
struct table {
    const struct column *columns;
    size_t widths[TABLE_COLUMNS_MAX];
    bool has_heading;
};

/* Prints an array of rows, after the heading if they are the first. Columns only ever widen. */
void table_print(struct table *table, const json_t *rows);

/* "a [0,1], b [2]" for an array of {topic, partition}, for the caller to free. */
char *table_partitions(const json_t *partitions);

#endif
