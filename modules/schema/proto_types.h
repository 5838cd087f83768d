/* The messages and enums of a Protobuf schema and of all that it imports. */
#ifndef SCHEMA_PROTO_TYPES_H
#define SCHEMA_PROTO_TYPES_H

#include "schema/format.h"

/* The numbers of FieldDescriptorProto.Type. */
enum proto_kind {
    PROTO_UNKNOWN, /* Its type's name has not been resolved, or cannot be. */
    PROTO_DOUBLE,
    PROTO_FLOAT,
    PROTO_INT64,
    PROTO_UINT64,
    PROTO_INT32,
    PROTO_FIXED64,
    PROTO_FIXED32,
    PROTO_BOOL,
    PROTO_STRING,
    PROTO_GROUP,
    PROTO_MESSAGE,
    PROTO_BYTES,
    PROTO_UINT32,
    PROTO_ENUM,
    PROTO_SFIXED32,
    PROTO_SFIXED64,
    PROTO_SINT32,
    PROTO_SINT64,
    PROTO_KIND_COUNT,
};

/* An enum's values have only the first two. */
struct proto_field {
    const char *name;
    int64_t number;
    enum proto_kind kind;
    const char *type_name;
    const struct proto_type *type;
    bool is_repeated, is_required;
    int oneof; /* From 1; 0 for none. */
};

/* A file is one too, named after its package. */
struct proto_type {
    const char *name;
    bool is_enum, is_map_entry;
    GArray *fields;      /* By number, once all is resolved. */
    GPtrArray *messages; /* Those inside it, as a frame's indexes count them. */
};

struct proto_types {
    GPtrArray *all; /* The payload's own file comes first. */
    GHashTable *by_name;
    GStringChunk *names;
};

struct proto_types *proto_types_new(void);
void proto_types_free(void *compiled);

/* Returns a copy that lives as long as the types. */
const char *proto_types_keep(struct proto_types *types, struct slice name);

/* Adds a type inside `outer`, or a file if that is NULL. Returns NULL with walk->err set. */
struct proto_type *proto_types_add(struct proto_types *types, const struct proto_type *outer,
                                   struct slice name, struct walk *walk);

/* Call it when all files have been read. */
MUST_CHECK int proto_types_resolve(struct proto_types *types, struct walk *walk);

static inline const struct proto_field *proto_field_at(const struct proto_type *type, guint index)
{
    return &g_array_index(type->fields, struct proto_field, index);
}

enum proto_wire { WIRE_VARINT = 0, WIRE_8_BYTES = 1, WIRE_SIZED = 2, WIRE_4_BYTES = 5 };

/* One field as it stands in a message. */
struct proto_item {
    int64_t number;
    enum proto_wire wire;
    uint64_t bits;
    struct slice bytes; /* Of WIRE_SIZED. */
};

/* Take one off the front of `bytes`: with its tag, or only a value of item->wire. */
MUST_CHECK int proto_take_item(struct slice *bytes, struct proto_item *item, struct walk *walk);
MUST_CHECK int proto_take_value(struct slice *bytes, struct proto_item *item, struct walk *walk);

#endif
