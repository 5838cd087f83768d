/* One schema, ready to show payloads as JSON and to encode JSON again. No I/O. */
#ifndef SCHEMA_SCHEMA_H
#define SCHEMA_SCHEMA_H

#include "schema/format.h"
#include "schema/frame.h"

struct schema {
    const struct format *format;
    void *compiled;
};

/* `type` is the registry's schemaType; NULL stands for Avro. */
MUST_CHECK int schema_compile(struct schema *schema, const char *type,
                              const struct document *documents, size_t count, struct error *err);

/* Accepts one that is zeroed. */
void schema_clear(struct schema *schema);

/* Replaces the contents of `out`. An error names the field, and quotes no value. */
MUST_CHECK int schema_show(const struct schema *schema, const struct frame *frame, GString *out,
                           struct error *err);

/* Fails unless the payload fits its schema. */
MUST_CHECK int schema_check(const struct schema *schema, const struct frame *frame,
                            struct error *err);

/* Replaces the contents of `out` with the key or value that stands for `text`, in the frame of
 * `old`. If that means what `old` does, it is the same bytes. */
MUST_CHECK int schema_encode(const struct schema *schema, const struct frame *old,
                             struct slice text, GString *out, struct error *err);

#endif
