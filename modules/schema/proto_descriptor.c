#include "schema/proto_files.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, and walk_enter bounds the depth. */

/* The numbers of descriptor.proto. */
enum {
    NAME = 1,
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    TYPE_FIELD = 2, /* Also an enum's value. */
    MESSAGE_MESSAGE = 3,
    MESSAGE_ENUM = 4,
    MESSAGE_OPTIONS = 7,
    OPTIONS_MAP_ENTRY = 7,
    VALUE_NUMBER = 2,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_KIND = 5,
    FIELD_TYPE_NAME = 6,
    FIELD_ONEOF = 9,
    LABEL_REQUIRED = 2,
    LABEL_REPEATED = 3,
};

struct reader {
    struct proto_types *types;
    struct walk *walk;
};

/* The last field of a number. If there is none, it is zeroed. */
static struct proto_item find(const struct reader *reader, struct slice bytes, int64_t number)
{
    struct proto_item item, found = { 0 };
    while (bytes.size > 0 && proto_take_item(&bytes, &item, reader->walk) == 0)
        found = item.number == number ? item : found;
    return found;
}

static void add_field(const struct reader *reader, struct proto_type *type, struct slice bytes)
{
    uint64_t label = find(reader, bytes, FIELD_LABEL).bits;
    uint64_t kind = find(reader, bytes, FIELD_KIND).bits;
    struct proto_item oneof = find(reader, bytes, FIELD_ONEOF);
    bool is_scalar = kind < PROTO_KIND_COUNT && kind != PROTO_GROUP && kind != PROTO_MESSAGE &&
                     kind != PROTO_ENUM;
    const struct proto_field field = {
        proto_types_keep(reader->types, find(reader, bytes, NAME).bytes),
        (int64_t)find(reader, bytes, type->is_enum ? VALUE_NUMBER : FIELD_NUMBER).bits,
        is_scalar ? (enum proto_kind)kind : PROTO_UNKNOWN,
        proto_types_keep(reader->types, find(reader, bytes, FIELD_TYPE_NAME).bytes),
        .is_repeated = label == LABEL_REPEATED,
        .is_required = label == LABEL_REQUIRED,
        .oneof = oneof.number ? (int)(oneof.bits & INT16_MAX) + 1 : 0,
    };
    g_array_append_val(type->fields, field);
}

static int read_type(const struct reader *reader, struct proto_type *outer, bool is_enum,
                     struct slice bytes);

static int read_parts(const struct reader *reader, struct proto_type *type, bool is_file,
                      struct slice bytes)
{
    while (bytes.size > 0) {
        struct proto_item item;
        if (proto_take_item(&bytes, &item, reader->walk) != 0)
            return -1;
        bool is_enum = item.number == (is_file ? FILE_ENUM : MESSAGE_ENUM);
        bool is_type = is_enum || item.number == (is_file ? FILE_MESSAGE : MESSAGE_MESSAGE);
        if (is_type && !type->is_enum && read_type(reader, type, is_enum, item.bytes) != 0)
            return -1;
        if (!is_file && item.number == TYPE_FIELD)
            add_field(reader, type, item.bytes);
        if (!is_file && !type->is_enum && item.number == MESSAGE_OPTIONS)
            type->is_map_entry = find(reader, item.bytes, OPTIONS_MAP_ENTRY).bits;
    }
    return 0;
}

/* A file has no `outer`. */
static int read_type(const struct reader *reader, struct proto_type *outer, bool is_enum,
                     struct slice bytes)
{
    struct slice name = find(reader, bytes, outer ? NAME : FILE_PACKAGE).bytes;
    struct proto_type *type = proto_types_add(reader->types, outer, name, reader->walk);
    if (!type || walk_enter(reader->walk) != 0)
        return -1;
    type->is_enum = is_enum;
    if (outer && !is_enum)
        g_ptr_array_add(outer->messages, type);
    return walk_leave(reader->walk, read_parts(reader, type, !outer, bytes));
}

int proto_read_descriptor(struct proto_types *types, struct slice bytes, struct walk *walk)
{
    return read_type(&(struct reader){ types, walk }, NULL, false, bytes);
}

/* NOLINTEND(misc-no-recursion) */
