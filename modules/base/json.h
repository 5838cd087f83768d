/* jansson, with outside text made safe to put in it. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <jansson.h>

#include "base/error.h"
#include "base/slice.h"

/* jansson reads and writes numbers as its own integer type. */
#define JSON_IN(number) ((json_int_t)(number))
#define JSON_OUT(number) ((json_int_t *)&(number))
G_STATIC_ASSERT(sizeof(json_int_t) == sizeof(int64_t));

static inline json_t *json_text(struct slice slice)
{
    g_autofree char *text = slice_to_text(slice);
    return json_string_nocheck(text);
}

/* null for an absent slice. */
static inline json_t *json_base64(struct slice slice)
{
    if (!slice.data)
        return json_null();
    g_autofree char *text = g_base64_encode((const guchar *)slice.data, slice.size);
    return json_string_nocheck(text);
}

/* The API's Bytes: {"text": ...} or {"base64": ...}, and null for an absent slice. */
static inline json_t *json_bytes(struct slice bytes)
{
    if (!bytes.data)
        return json_null();
    return slice_is_text(bytes) ? json_pack("{s:s%}", "text", bytes.data, bytes.size)
                                : json_pack("{s:o}", "base64", json_base64(bytes));
}

/* Borrows a string's bytes; absent for anything else. */
static inline struct slice json_slice(const json_t *json)
{
    return (struct slice){ json_string_value(json), json_string_length(json) };
}

/* Appends the compact text of any value. */
void json_append(GString *out, const json_t *json);

/* A list of these ends with one without a name. JSON_TRUE stands for both truth values. */
struct json_member {
    const char *name;
    json_type type;
};

/* Fails, naming it, if the object has another member or one of another type. */
MUST_CHECK int json_check_members(json_t *object, const struct json_member *members,
                                  struct error *err);

#endif
