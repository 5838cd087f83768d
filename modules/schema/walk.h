/* A walk through a payload or through its JSON, and the scalars that Avro and Protobuf share.
 *
 * Each show_ function appends JSON text. Its take_ function reads that back exactly, or fails with
 * what the value must be. */
#ifndef SCHEMA_WALK_H
#define SCHEMA_WALK_H

#include "base/json.h"

enum {
    WALK_DEPTH_MAX = 100,
    WALK_OUT_MAX = 8 << 20, /* A few bytes can claim any number of empty items. */
    DECIMAL_BYTES_MAX = 64,
    DECIMAL_SCALE_MAX = 150,
};

/* Holds the bytes of a message's fields that its schema does not know. */
#define UNKNOWN_MEMBER "@unknown"

struct walk {
    GString *out;
    GString *path; /* To what failed. It is put together on the way back up. */
    struct error *err;
    int depth;
    int unknowns; /* How often it has met UNKNOWN_MEMBER. */
};

/* Fails past a limit. Otherwise walk_leave must follow, which returns `rc`. */
MUST_CHECK int walk_enter(struct walk *walk);
int walk_leave(struct walk *walk, int rc);

/* Put a step in front of the path. They return -1. */
int walk_blame(struct walk *walk, const char *member);
int walk_blame_index(struct walk *walk, size_t index);

/* Appends a comma, unless the object or array has just been opened. */
void show_comma(struct walk *walk);

/* Starts a member of an object. */
MUST_CHECK int show_name(struct walk *walk, struct slice name);

MUST_CHECK int show_string(struct walk *walk, struct slice text);
MUST_CHECK int take_string(struct walk *walk, const json_t *json, struct slice *text);

/* As base64. The second returns the bytes for the caller to free, or NULL. */
void show_bytes(struct walk *walk, struct slice bytes);
GString *take_bytes(struct walk *walk, const json_t *json);

MUST_CHECK int take_boolean(struct walk *walk, const json_t *json, uint64_t *bit);

/* In quotes from 2^53 on, where jq and JavaScript would round it. */
void show_integer(struct walk *walk, int64_t number);
void show_unsigned(struct walk *walk, uint64_t number);
MUST_CHECK int take_integer(struct walk *walk, const json_t *json, int64_t min, int64_t max,
                            int64_t *number);
MUST_CHECK int take_unsigned(struct walk *walk, const json_t *json, uint64_t *number);

/* The bits of a float or a double, which have `size` bytes. */
void show_real(struct walk *walk, uint64_t bits, size_t size);
MUST_CHECK int take_real(struct walk *walk, const json_t *json, size_t size, uint64_t *bits);

/* Both formats store numbers of a fixed size with the lowest byte first. */
uint64_t little_endian_read(struct slice bytes);
void little_endian_append(GString *out, uint64_t bits, size_t size);

static inline uint64_t zigzag_encode(int64_t number)
{
    return number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
}

static inline int64_t zigzag_decode(uint64_t bits)
{
    return (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
}

/* "12.50", from big-endian two's complement. The second returns the fewest such bytes for the
 * caller to free, or NULL. A precision of 0 sets no limit. */
MUST_CHECK int show_decimal(struct walk *walk, struct slice unscaled, int scale);
GString *take_decimal(struct walk *walk, const json_t *json, int scale, int64_t precision);

enum time_form { TIME_NONE, TIME_INSTANT, TIME_LOCAL, TIME_DATE, TIME_OF_DAY };

struct moment {
    int64_t seconds;
    int64_t fraction; /* Of a second, in `digits` digits. */
    int digits;
};

/* As RFC 3339. The first returns false, having added nothing, if that cannot say it. */
bool show_time(struct walk *walk, struct moment moment, enum time_form form);
MUST_CHECK int take_time(struct walk *walk, const json_t *json, enum time_form form,
                         struct moment *moment);

#endif
