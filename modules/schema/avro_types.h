/* An Avro schema, with its names resolved. */
#ifndef SCHEMA_AVRO_TYPES_H
#define SCHEMA_AVRO_TYPES_H

#include "schema/format.h"

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_UNION,
};

/* A record's field, an enum's symbol, a union's branch, or the items of an array or a map. */
struct avro_member {
    const char *name;
    const struct avro_type *type;
};

struct avro_type {
    enum avro_kind kind;
    const char *name; /* The full name, or else the kind's. */
    size_t count;
    struct avro_member *members;
    size_t size; /* Of a fixed. */

    enum time_form time;
    int digits;        /* After the point, of a time or a decimal. */
    int64_t precision; /* 0 unless it is a decimal. */
};

struct avro_types {
    const struct avro_type *root;
    GHashTable *by_name;
    GPtrArray *owned;
    GStringChunk *names;
};

/* As struct format's. */
void *avro_types_compile(const struct document *documents, size_t count, struct walk *walk);
void avro_types_free(void *compiled);

#endif
