/* What Avro, Protobuf and JSON Schema each provide. */
#ifndef SCHEMA_FORMAT_H
#define SCHEMA_FORMAT_H

#include "schema/walk.h"

/* A schema's text as the registry has it. */
struct document {
    const char *name; /* By which another refers to it; "" for the payload's own. */
    struct slice text;
};

struct format {
    const char *name;  /* The registry's schemaType. */
    bool has_indexes;  /* The frame says which of the schema's messages the payload is. */
    bool is_json_text; /* An edit is stored as it was typed, and `encode` only checks it. */

    /* The payload's own document comes first. Returns NULL with walk->err set. */
    void *(*compile)(const struct document *documents, size_t count, struct walk *walk);
    void (*free)(void *compiled);

    /* They append JSON text, or bytes, to walk->out. `indexes` are as the frame has them. */
    int (*show)(const void *compiled, struct slice indexes, struct slice body, struct walk *walk);
    int (*encode)(const void *compiled, struct slice indexes, json_t *json, struct walk *walk);
};

extern const struct format avro_format, protobuf_format, json_schema_format;

/* json_loadb for text that is only checked, and so may have its long integers rounded. */
json_t *json_schema_parse(struct slice text, size_t flags, json_error_t *error);

#endif
