/* Avro's binary encoding, to JSON and back.
 *
 * Avro's own C library does not serve here. It forgets logical types, and sets no limit on a
 * payload: five bytes can make it take 500 MiB, and a deep one overruns its stack. */
#include "base/varint.h"
#include "schema/avro_types.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, and walk_enter bounds the depth. */

enum { DAY_S = 86400, EXACT_DIGITS = 15 };

static int take_long(struct walk *walk, struct slice *bytes, int64_t *number)
{
    uint64_t bits = 0;
    bool is_whole = varint_take(bytes, &bits);
    *number = zigzag_decode(bits);
    return is_whole ? 0 : FAIL(walk->err, "is cut short");
}

static int take_front(struct walk *walk, struct slice *bytes, uint64_t size, struct slice *front)
{
    if (size > bytes->size)
        return FAIL(walk->err, "is cut short");
    *front = (struct slice){ bytes->data, size };
    *bytes = (struct slice){ bytes->data + size, bytes->size - size };
    return 0;
}

static int take_sized(struct walk *walk, struct slice *bytes, struct slice *front)
{
    int64_t size = 0;
    return take_long(walk, bytes, &size) != 0 ? -1 : take_front(walk, bytes, (uint64_t)size, front);
}

static const struct avro_member *take_member(struct walk *walk, const struct avro_type *type,
                                             struct slice *bytes)
{
    int64_t index = 0;
    if (take_long(walk, bytes, &index) != 0)
        return NULL;
    if ((uint64_t)index < type->count)
        return &type->members[index];
    error_format(walk->err, "is not one of the choices of %s", type->name);
    return NULL;
}

/* The index of the branch that stands without its name: the only one besides null. Or -1. */
static int plain_branch(const struct avro_type *type)
{
    int found = -1;
    for (size_t i = 0; i < type->count; i++) {
        enum avro_kind kind = type->members[i].type->kind;
        if (kind != AVRO_NULL && (found >= 0 || kind == AVRO_UNION))
            return -1;
        found = kind == AVRO_NULL ? found : (int)i;
    }
    return found;
}

static int64_t ticks_per_second(const struct avro_type *type)
{
    return type->digits == 9 ? 1000000000 : type->digits == 6 ? 1000000 : 1000;
}

static int show_number(struct walk *walk, const struct avro_type *type, struct slice *bytes)
{
    int64_t number = 0, ticks = ticks_per_second(type);
    if (take_long(walk, bytes, &number) != 0)
        return -1;
    if (type->kind == AVRO_INT && number != (int32_t)number)
        return FAIL(walk->err, "is too large for an int");
    struct moment moment = { number / ticks - (number % ticks < 0),
                             (number % ticks + ticks) % ticks, type->digits };
    if (type->time == TIME_DATE)
        moment = (struct moment){ number * DAY_S };
    if (type->time == TIME_NONE || !show_time(walk, moment, type->time))
        show_integer(walk, number);
    return 0;
}

static int show_blob(struct walk *walk, const struct avro_type *type, struct slice blob)
{
    if (type->kind == AVRO_STRING)
        return show_string(walk, blob);
    if (type->precision > 0)
        return show_decimal(walk, blob, type->digits);
    show_bytes(walk, blob);
    return 0;
}

static int show_value(struct walk *walk, const struct avro_type *type, struct slice *bytes);

static int show_item(struct walk *walk, const struct avro_type *type, struct slice *bytes)
{
    struct slice name = NO_SLICE;
    if (type->kind == AVRO_ARRAY)
        show_comma(walk);
    else if (take_sized(walk, bytes, &name) != 0 || show_name(walk, name) != 0)
        return -1;
    return show_value(walk, type->members->type, bytes);
}

/* An array or a map. A block with a negative count has its size next. */
static int show_blocks(struct walk *walk, const struct avro_type *type, struct slice *bytes)
{
    g_string_append_c(walk->out, type->kind == AVRO_MAP ? '{' : '[');
    size_t index = 0;
    for (int64_t count = 1, size = 0; count != 0;) {
        if (take_long(walk, bytes, &count) != 0 ||
            (count < 0 && take_long(walk, bytes, &size) != 0))
            return -1;
        for (uint64_t left = count < 0 ? -(uint64_t)count : (uint64_t)count; left > 0; left--) {
            if (show_item(walk, type, bytes) != 0)
                return walk_blame_index(walk, index);
            index++;
        }
    }
    g_string_append_c(walk->out, type->kind == AVRO_MAP ? '}' : ']');
    return 0;
}

static int show_fields(struct walk *walk, const struct avro_member *fields, size_t count,
                       struct slice *bytes)
{
    g_string_append_c(walk->out, '{');
    for (size_t i = 0; i < count; i++) {
        if (show_name(walk, slice_of(fields[i].name)) != 0 ||
            show_value(walk, fields[i].type, bytes) != 0)
            return walk_blame(walk, fields[i].name);
    }
    g_string_append_c(walk->out, '}');
    return 0;
}

static int show_choice(struct walk *walk, const struct avro_type *type, struct slice *bytes)
{
    const struct avro_member *chosen = take_member(walk, type, bytes);
    if (!chosen)
        return -1;
    if (type->kind == AVRO_ENUM)
        return show_string(walk, slice_of(chosen->name));
    if (chosen->type->kind == AVRO_NULL || plain_branch(type) >= 0)
        return show_value(walk, chosen->type, bytes);
    return show_fields(walk, &(struct avro_member){ chosen->type->name, chosen->type }, 1, bytes);
}

static int show_kind(struct walk *walk, const struct avro_type *type, struct slice *bytes)
{
    struct slice part = NO_SLICE;
    switch (type->kind) {
    case AVRO_NULL:
        g_string_append(walk->out, "null");
        return 0;
    case AVRO_BOOLEAN:
        if (take_front(walk, bytes, 1, &part) != 0 || little_endian_read(part) > 1)
            return FAIL(walk->err, "is neither true nor false");
        g_string_append(walk->out, little_endian_read(part) ? "true" : "false");
        return 0;
    case AVRO_INT:
    case AVRO_LONG:
        return show_number(walk, type, bytes);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        if (take_front(walk, bytes, type->kind == AVRO_FLOAT ? 4 : 8, &part) != 0)
            return -1;
        show_real(walk, little_endian_read(part), part.size);
        return 0;
    case AVRO_BYTES:
    case AVRO_STRING:
        return take_sized(walk, bytes, &part) != 0 ? -1 : show_blob(walk, type, part);
    case AVRO_FIXED:
        return take_front(walk, bytes, type->size, &part) != 0 ? -1 : show_blob(walk, type, part);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return show_blocks(walk, type, bytes);
    case AVRO_RECORD:
        return show_fields(walk, type->members, type->count, bytes);
    default:
        return show_choice(walk, type, bytes);
    }
}

static int show_value(struct walk *walk, const struct avro_type *type, struct slice *bytes)
{
    return walk_enter(walk) != 0 ? -1 : walk_leave(walk, show_kind(walk, type, bytes));
}

/* Confluent's serializers write the schema "bytes" without a length. */
static bool is_bare(const struct avro_type *root)
{
    return root->kind == AVRO_BYTES && root->precision == 0;
}

static int show(const void *compiled, struct slice indexes, struct slice body, struct walk *walk)
{
    const struct avro_type *root = ((const struct avro_types *)compiled)->root;
    if (is_bare(root))
        return show_blob(walk, root, body);
    if (show_value(walk, root, &body) != 0)
        return -1;
    return body.size == 0 ? 0 : FAIL(walk->err, "%zu bytes follow its end", body.size);
}

static void append_long(struct walk *walk, int64_t number)
{
    varint_append(walk->out, zigzag_encode(number));
}

static void append_sized(struct walk *walk, struct slice bytes)
{
    append_long(walk, (int64_t)bytes.size);
    g_string_append_len(walk->out, slice_data(bytes), (gssize)bytes.size);
}

static int encode_number(struct walk *walk, const struct avro_type *type, const json_t *json)
{
    int64_t number = 0, max = type->kind == AVRO_INT ? INT32_MAX : INT64_MAX;
    struct slice text = json_slice(json);
    struct moment moment = { .digits = type->digits };
    if (type->time == TIME_NONE || json_is_number(json) ||
        (text.size > EXACT_DIGITS && strspn(text.data, "-0123456789") == text.size)) {
        if (take_integer(walk, json, -max - 1, max, &number) != 0)
            return -1;
    } else if (take_time(walk, json, type->time, &moment) != 0) {
        return -1;
    } else if (type->time == TIME_DATE) {
        number = moment.seconds / DAY_S;
    } else {
        /* Counting from the nearer second keeps the earliest time in range. */
        int64_t ticks = ticks_per_second(type), carry = moment.seconds < 0;
        if (__builtin_mul_overflow(moment.seconds + carry, ticks, &number) ||
            __builtin_add_overflow(number, moment.fraction - carry * ticks, &number))
            return FAIL(walk->err, "is too far from 1970 for its type");
    }
    append_long(walk, number);
    return 0;
}

static int encode_blob(struct walk *walk, const struct avro_type *type, const json_t *json,
                       bool has_size)
{
    g_autoptr(GString) bytes = type->precision > 0
                                   ? take_decimal(walk, json, type->digits, type->precision)
                                   : take_bytes(walk, json);
    if (!bytes)
        return -1;
    while (type->precision > 0 && bytes->len < MIN(type->size, DECIMAL_BYTES_MAX))
        g_string_prepend_c(bytes, bytes->str[0] & 0x80 ? '\xff' : '\0');
    if (type->kind == AVRO_FIXED && bytes->len != type->size)
        return FAIL(walk->err, "must come to exactly %zu bytes", type->size);
    if (has_size)
        append_long(walk, (int64_t)bytes->len);
    g_string_append_len(walk->out, bytes->str, (gssize)bytes->len);
    return 0;
}

static const char *member_name(const struct avro_type *type, size_t index)
{
    return type->kind == AVRO_UNION ? type->members[index].type->name : type->members[index].name;
}

/* Returns its index, or -1 with an error that lists what there is after `lead`. */
static int find_member(struct walk *walk, const struct avro_type *type, struct slice name,
                       const char *lead)
{
    for (size_t i = 0; name.data && i < type->count; i++) {
        if (slice_is(name, member_name(type, i)))
            return (int)i;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < type->count; i++)
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", member_name(type, i));
    return FAIL(walk->err, "%s %.400s", lead, names->str);
}

static int encode_value(struct walk *walk, const struct avro_type *type, json_t *json);

static int encode_array(struct walk *walk, const struct avro_type *type, json_t *json)
{
    if (!json_is_array(json))
        return FAIL(walk->err, "must be an array");
    if (json_array_size(json) > 0)
        append_long(walk, (int64_t)json_array_size(json));
    for (size_t i = 0; i < json_array_size(json); i++) {
        if (encode_value(walk, type->members->type, json_array_get(json, i)) != 0)
            return walk_blame_index(walk, i);
    }
    append_long(walk, 0);
    return 0;
}

static int encode_map(struct walk *walk, const struct avro_type *type, json_t *json)
{
    if (!json_is_object(json))
        return FAIL(walk->err, "must be an object");
    if (json_object_size(json) > 0)
        append_long(walk, (int64_t)json_object_size(json));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json, name, value) {
        append_sized(walk, slice_of(name));
        if (encode_value(walk, type->members->type, value) != 0)
            return walk_blame(walk, name);
    }
    append_long(walk, 0);
    return 0;
}

/* A default is not filled in: a field that is left out by mistake would change unseen. */
static int encode_record(struct walk *walk, const struct avro_type *type, json_t *json)
{
    if (!json_is_object(json))
        return FAIL(walk->err, "must be an object");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json, name, value) {
        if (find_member(walk, type, slice_of(name), "is not a field; there are") < 0)
            return walk_blame(walk, name);
    }
    for (const struct avro_member *field = type->members; field < type->members + type->count;
         field++) {
        value = json_object_get(json, field->name);
        if ((value ? encode_value(walk, field->type, value) : FAIL(walk->err, "is missing")) != 0)
            return walk_blame(walk, field->name);
    }
    return 0;
}

static int encode_union(struct walk *walk, const struct avro_type *type, json_t *json)
{
    int index = json_is_null(json) ? -1 : plain_branch(type);
    if (index >= 0) {
        append_long(walk, index);
        return encode_value(walk, type->members[index].type, json);
    }
    const char *name = json_is_null(json)            ? "null"
                       : json_object_size(json) == 1 ? json_object_iter_key(json_object_iter(json))
                                                     : NULL;
    index =
        find_member(walk, type, slice_of(name), "must be {\"TYPE\": value}, where TYPE is one of");
    if (index < 0 || !name)
        return -1;
    append_long(walk, index);
    json_t *value = json_is_null(json) ? json : json_object_get(json, name);
    return encode_value(walk, type->members[index].type, value) == 0 ? 0 : walk_blame(walk, name);
}

static int encode_kind(struct walk *walk, const struct avro_type *type, json_t *json)
{
    uint64_t bits = 0;
    size_t size = type->kind == AVRO_BOOLEAN ? 1 : type->kind == AVRO_FLOAT ? 4 : 8;
    struct slice text = NO_SLICE;
    int rc = 0;
    switch (type->kind) {
    case AVRO_NULL:
        return json_is_null(json) ? 0 : FAIL(walk->err, "must be null");
    case AVRO_BOOLEAN:
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        rc = size == 1 ? take_boolean(walk, json, &bits) : take_real(walk, json, size, &bits);
        little_endian_append(walk->out, bits, size);
        return rc;
    case AVRO_INT:
    case AVRO_LONG:
        return encode_number(walk, type, json);
    case AVRO_STRING:
        rc = take_string(walk, json, &text);
        append_sized(walk, text);
        return rc;
    case AVRO_BYTES:
    case AVRO_FIXED:
        return encode_blob(walk, type, json, type->kind == AVRO_BYTES);
    case AVRO_ARRAY:
        return encode_array(walk, type, json);
    case AVRO_MAP:
        return encode_map(walk, type, json);
    case AVRO_RECORD:
        return encode_record(walk, type, json);
    case AVRO_ENUM:
        rc = find_member(walk, type, json_slice(json), "must be one of");
        append_long(walk, rc);
        return MIN(rc, 0);
    default:
        return encode_union(walk, type, json);
    }
}

static int encode_value(struct walk *walk, const struct avro_type *type, json_t *json)
{
    return walk_enter(walk) != 0 ? -1 : walk_leave(walk, encode_kind(walk, type, json));
}

static int encode(const void *compiled, struct slice indexes, json_t *json, struct walk *walk)
{
    const struct avro_type *root = ((const struct avro_types *)compiled)->root;
    return is_bare(root) ? encode_blob(walk, root, json, false) : encode_value(walk, root, json);
}

const struct format avro_format = {
    "AVRO", .compile = avro_types_compile, .free = avro_types_free, .show = show, .encode = encode,
};

/* NOLINTEND(misc-no-recursion) */
