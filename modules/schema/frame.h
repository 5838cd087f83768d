/* How Schema Registry's serializers say which schema a key or a value has: in its first bytes, or
 * in a header. */
#ifndef SCHEMA_FRAME_H
#define SCHEMA_FRAME_H

#include "wire/record.h"

enum part { PART_KEY, PART_VALUE, PART_COUNT };

static inline const char *part_name(enum part part)
{
    return part == PART_KEY ? "key" : "value";
}

static inline struct slice part_of(const struct record *record, enum part part)
{
    return part == PART_KEY ? record->key : record->value;
}

enum { FRAME_NAME_MAX = sizeof "guids/00000000-0000-0000-0000-000000000000" };

/* Borrows from the record. */
struct frame {
    char name[FRAME_NAME_MAX]; /* As the registry's paths have it: "ids/7" or "guids/...". */
    int64_t id;                /* 0 if it has a GUID. */
    struct slice bytes;        /* The whole key or value. */
    struct slice indexes;      /* What follows the id: in the header, or else in the bytes. */
    bool is_in_header;
};

/* Returns false if the part is null or names no schema. */
bool frame_read(struct frame *frame, const struct record *record, enum part part);

/* Finds Protobuf's message indexes, and the bytes that the schema describes. Returns false if the
 * indexes are cut short. */
bool frame_split(const struct frame *frame, bool has_indexes, struct slice *indexes,
                 struct slice *body);

#endif
