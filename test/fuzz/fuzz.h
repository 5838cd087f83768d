/* What the libFuzzer targets share. Each fuzz_NAME.c states its properties with INVARIANT. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include "wire/arrival.h"

#define NOW_MS INT64_C(1900000000000)

/* Defined by each target. */
void fuzz(struct slice input);

/* Takes the text before the first line break, and that break, off the input. */
struct slice take_line(struct slice *input);

/* Reads "NAME=VALUE" lines into `headers` (a line without = has no value), up to an empty line.
 * The rest is the record's value. */
struct record record_of(struct slice input, GArray *headers);

/* Like slice_equal, but absent is not empty. */
bool is_identical(struct slice a, struct slice b);

void check_same_payload(const struct record *a, const struct record *b);

/* The defaults, and one adopted topic with delays. */
const struct config *the_config(void);

/* Reads a record from a retry topic or an adopted one, and checks what must hold for any. */
void check_arrival(const struct record *record, bool is_adopted);

#endif
