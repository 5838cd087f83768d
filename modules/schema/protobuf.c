/* Protobuf's encoding, to JSON and back, by a schema that is known only at run time.
 *
 * nanopb and protobuf-c need generated code for each message. Google's own library is C++, and
 * every instance would carry it whether or not it has a registry. */
#include "base/varint.h"
#include "schema/proto_files.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, and walk_enter bounds the depth. */

enum { NANOS_DIGITS = 9, NANOS_MAX = 999999999 };

/* The imports that a registry knows by itself, and so does not list. A field of any other such type
 * counts as unknown. */
static const char *const built_in[] = {
    "package google.protobuf;"
    "message Timestamp { int64 seconds = 1; int32 nanos = 2; }"
    "message Duration { int64 seconds = 1; int32 nanos = 2; }"
    "message Any { string type_url = 1; bytes value = 2; }"
    "message Empty {} message FieldMask { repeated string paths = 1; }"
    "message DoubleValue { double value = 1; } message FloatValue { float value = 1; }"
    "message Int64Value { int64 value = 1; } message UInt64Value { uint64 value = 1; }"
    "message Int32Value { int32 value = 1; } message UInt32Value { uint32 value = 1; }"
    "message BoolValue { bool value = 1; } message StringValue { string value = 1; }"
    "message BytesValue { bytes value = 1; } enum NullValue { NULL_VALUE = 0; }"
    "message Struct { map<string, Value> fields = 1; }"
    "message ListValue { repeated Value values = 1; }"
    "message Value { oneof kind { NullValue null_value = 1; double number_value = 2;"
    "  string string_value = 3; bool bool_value = 4; Struct struct_value = 5;"
    "  ListValue list_value = 6; } }",

    "package google.type;"
    "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"
    "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"
    "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }"
    "message LatLng { double latitude = 1; double longitude = 2; }"
    "message Decimal { string value = 1; }",

    ("package confluent.type;"
     "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"),
};

static void *compile(const struct document *documents, size_t count, struct walk *walk)
{
    struct proto_types *types = proto_types_new();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        g_autoptr(GString) descriptor = slice_from_base64(documents[i].text);
        rc = descriptor ? proto_read_descriptor(types, slice_of_string(descriptor), walk)
                        : proto_read_text(types, documents[i].text, walk);
    }
    for (size_t i = 0; rc == 0 && i < G_N_ELEMENTS(built_in); i++)
        rc = proto_read_text(types, slice_of(built_in[i]), walk);
    if (rc == 0 && proto_types_resolve(types, walk) == 0)
        return types;
    proto_types_free(types);
    return NULL;
}

/* A count and that many indexes. A count of 0 stands for the file's first message. */
static const struct proto_type *find_message(const struct proto_types *types, struct slice indexes,
                                             struct walk *walk)
{
    const struct proto_type *type = types->all->pdata[0];
    uint64_t count = 0, index = 0;
    varint_take(&indexes, &count);
    do {
        if ((count > 0 && !varint_take(&indexes, &index)) || index % 2 != 0 ||
            index / 2 >= type->messages->len) {
            error_format(walk->err, "its frame names a message that the schema does not have");
            return NULL;
        }
        type = type->messages->pdata[index / 2];
    } while (indexes.size > 0);
    return type;
}

static enum proto_wire wire_of(enum proto_kind kind)
{
    if (kind == PROTO_DOUBLE || kind == PROTO_FIXED64 || kind == PROTO_SFIXED64)
        return WIRE_8_BYTES;
    if (kind == PROTO_FLOAT || kind == PROTO_FIXED32 || kind == PROTO_SFIXED32)
        return WIRE_4_BYTES;
    return kind == PROTO_STRING || kind == PROTO_BYTES || kind == PROTO_MESSAGE ? WIRE_SIZED
                                                                                : WIRE_VARINT;
}

static int compare_to_field(const void *number, const void *field)
{
    int64_t a = *(const int64_t *)number, b = ((const struct proto_field *)field)->number;
    return (a > b) - (a < b);
}

static const struct proto_field *field_numbered(const struct proto_type *type, int64_t number)
{
    return type->fields->len == 0 ? NULL
                                  : bsearch(&number, type->fields->data, type->fields->len,
                                            sizeof(struct proto_field), compare_to_field);
}

static const struct proto_field *field_named(const struct proto_type *type, struct slice name,
                                             const char *lead, struct walk *walk)
{
    for (guint i = 0; i < type->fields->len; i++) {
        const struct proto_field *field = proto_field_at(type, i);
        if ((type->is_enum || field->kind != PROTO_UNKNOWN) && slice_is(name, field->name))
            return field;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < type->fields->len; i++) {
        if (type->is_enum || proto_field_at(type, i)->kind != PROTO_UNKNOWN)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   proto_field_at(type, i)->name);
    }
    error_format(walk->err, "%s %.400s", lead, names->str);
    return NULL;
}

static bool is_map(const struct proto_field *field)
{
    return field->is_repeated && field->type && field->type->is_map_entry;
}

static bool is_timestamp(const struct proto_type *type)
{
    return g_str_equal(type->name, "google.protobuf.Timestamp");
}

/* Its bytes show as a decimal, if its scale allows. */
static bool is_decimal(const struct proto_type *type, const struct proto_field *field,
                       int64_t scale)
{
    return field->kind == PROTO_BYTES && g_str_equal(type->name, "confluent.type.Decimal") &&
           scale >= 0 && scale <= DECIMAL_SCALE_MAX;
}

/* A message, taken apart. */
struct parts {
    GArray *items; /* Those of known fields, by number and then as they came. */
    GString *unknown;
};

static void parts_clear(struct parts *parts)
{
    g_array_unref(parts->items);
    g_string_free(parts->unknown, TRUE);
}

static int compare_items(const void *first, const void *second)
{
    const struct proto_item *a = first, *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

/* Of a oneof, only what came after the last change of field counts. */
static void drop_overruled(const struct proto_type *type, GArray *items)
{
    g_autoptr(GHashTable) winners = NULL;
    guint kept = items->len;
    for (guint i = items->len; i-- > 0;) {
        struct proto_item item = g_array_index(items, struct proto_item, i);
        const struct proto_field *field = field_numbered(type, item.number);
        if (field && field->oneof) {
            winners = winners ? winners : g_hash_table_new(g_int_hash, g_int_equal);
            const void *winner = g_hash_table_lookup(winners, &field->oneof);
            bool counts = !winner || winner == field;
            g_hash_table_insert(winners, (void *)&field->oneof,
                                counts ? (void *)field : (void *)type);
            if (!counts)
                continue;
        }
        g_array_index(items, struct proto_item, --kept) = item;
    }
    if (kept > 0)
        g_array_remove_range(items, 0, kept);
}

/* Starts the parts, also on failure. */
static int take_apart(const struct proto_type *type, struct slice bytes, struct parts *parts,
                      struct walk *walk)
{
    *parts =
        (struct parts){ g_array_new(FALSE, FALSE, sizeof(struct proto_item)), g_string_new(NULL) };
    while (bytes.size > 0) {
        const char *start = bytes.data;
        struct proto_item item;
        if (proto_take_item(&bytes, &item, walk) != 0)
            return -1;
        const struct proto_field *field = field_numbered(type, item.number);
        if (field && field->kind != PROTO_UNKNOWN &&
            (item.wire == wire_of(field->kind) || (field->is_repeated && item.wire == WIRE_SIZED)))
            g_array_append_val(parts->items, item);
        else
            g_string_append_len(parts->unknown, start, bytes.data - start);
        if (parts->items->len > WALK_OUT_MAX / 8)
            return FAIL(walk->err, "has more than %d fields", WALK_OUT_MAX / 8);
    }
    drop_overruled(type, parts->items);
    g_array_sort(parts->items, compare_items);
    return 0;
}

/* The items of one field. */
struct run {
    const struct proto_item *items;
    size_t count;
};

static struct run run_at(const struct parts *parts, guint first)
{
    struct run run = { &g_array_index(parts->items, struct proto_item, first), 1 };
    while (first + run.count < parts->items->len &&
           run.items[run.count].number == run.items->number)
        run.count++;
    return run;
}

/* A field that is not there has its default. */
static struct run run_numbered(const struct parts *parts, int64_t number)
{
    static const struct proto_item nothing;
    for (guint i = 0; i < parts->items->len; i++) {
        if (g_array_index(parts->items, struct proto_item, i).number == number)
            return run_at(parts, i);
    }
    return (struct run){ &nothing, 1 };
}

static int64_t last_number(const struct parts *parts, int64_t number)
{
    struct run run = run_numbered(parts, number);
    return (int64_t)run.items[run.count - 1].bits;
}

static int show_message(struct walk *walk, const struct proto_type *type, struct slice bytes);

static int show_scalar(struct walk *walk, const struct proto_field *field,
                       const struct proto_item *item)
{
    uint64_t bits = item->bits;
    const struct proto_field *symbol =
        field->kind == PROTO_ENUM ? field_numbered(field->type, (int32_t)bits) : NULL;
    switch (field->kind) {
    case PROTO_STRING:
        return show_string(walk, item->bytes);
    case PROTO_BYTES:
        show_bytes(walk, item->bytes);
        return 0;
    case PROTO_BOOL:
        g_string_append(walk->out, bits ? "true" : "false");
        return 0;
    case PROTO_FLOAT:
    case PROTO_DOUBLE:
        show_real(walk, bits, field->kind == PROTO_FLOAT ? 4 : 8);
        return 0;
    case PROTO_UINT32:
    case PROTO_FIXED32:
    case PROTO_UINT64:
    case PROTO_FIXED64:
        show_unsigned(walk, field->kind == PROTO_UINT32 ? (uint32_t)bits : bits);
        return 0;
    case PROTO_SINT32:
    case PROTO_SINT64:
        show_integer(walk, zigzag_decode(field->kind == PROTO_SINT32 ? (uint32_t)bits : bits));
        return 0;
    case PROTO_INT64:
    case PROTO_SFIXED64:
        show_integer(walk, (int64_t)bits);
        return 0;
    default:
        if (symbol)
            return show_string(walk, slice_of(symbol->name));
        show_integer(walk, (int32_t)bits);
        return 0;
    }
}

/* Where a field that is not repeated comes again, a scalar replaces and a message merges. */
static int show_single(struct walk *walk, const struct proto_field *field, struct run run)
{
    if (field->kind != PROTO_MESSAGE)
        return show_scalar(walk, field, &run.items[run.count - 1]);
    if (run.count == 1)
        return show_message(walk, field->type, run.items->bytes);
    g_autoptr(GString) merged = g_string_new(NULL);
    for (size_t i = 0; i < run.count; i++)
        g_string_append_len(merged, run.items[i].bytes.data, (gssize)run.items[i].bytes.size);
    return show_message(walk, field->type, slice_of_string(merged));
}

static int show_entry(struct walk *walk, const struct proto_type *type, struct slice bytes)
{
    __attribute__((cleanup(parts_clear))) struct parts parts;
    if (take_apart(type, bytes, &parts, walk) != 0)
        return -1;
    if (parts.unknown->len > 0)
        return FAIL(walk->err, "has more than a key and a value");
    size_t start = walk->out->len;
    if (show_single(walk, proto_field_at(type, 0), run_numbered(&parts, 1)) != 0)
        return -1;
    if (walk->out->str[start] != '"')
        g_string_append_c(g_string_insert_c(walk->out, (gssize)start, '"'), '"');
    g_string_append_c(walk->out, ':');
    return show_single(walk, proto_field_at(type, 1), run_numbered(&parts, 2));
}

static int show_element(struct walk *walk, const struct proto_field *field,
                        const struct proto_item *item)
{
    if (walk_enter(walk) != 0)
        return -1;
    show_comma(walk);
    return walk_leave(walk, is_map(field) ? show_entry(walk, field->type, item->bytes)
                                          : show_single(walk, field, (struct run){ item, 1 }));
}

static int show_repeated(struct walk *walk, const struct proto_field *field, struct run run)
{
    g_string_append_c(walk->out, is_map(field) ? '{' : '[');
    size_t index = 0;
    for (size_t i = 0; i < run.count; i++) {
        struct proto_item item = run.items[i];
        bool is_packed = item.wire != wire_of(field->kind);
        struct slice packed = item.bytes;
        item.wire = wire_of(field->kind);
        for (bool has_more = !is_packed || packed.size > 0; has_more; index++) {
            if ((is_packed && proto_take_value(&packed, &item, walk) != 0) ||
                show_element(walk, field, &item) != 0)
                return walk_blame_index(walk, index);
            has_more = is_packed && packed.size > 0;
        }
    }
    g_string_append_c(walk->out, is_map(field) ? '}' : ']');
    return 0;
}

static int show_field(struct walk *walk, const struct proto_type *type, const struct parts *parts,
                      const struct proto_field *field, struct run run)
{
    if (show_name(walk, slice_of(field->name)) != 0)
        return -1;
    if (field->is_repeated)
        return show_repeated(walk, field, run);
    int32_t scale = is_decimal(type, field, 0) ? (int32_t)last_number(parts, 3) : -1;
    return is_decimal(type, field, scale)
               ? show_decimal(walk, run.items[run.count - 1].bytes, scale)
               : show_single(walk, field, run);
}

static int show_parts(struct walk *walk, const struct proto_type *type, const struct parts *parts)
{
    if (is_timestamp(type) && parts->unknown->len == 0) {
        const struct moment moment = { last_number(parts, 1), last_number(parts, 2), NANOS_DIGITS };
        if ((uint64_t)moment.fraction <= NANOS_MAX && show_time(walk, moment, TIME_INSTANT))
            return 0;
    }
    g_string_append_c(walk->out, '{');
    for (guint first = 0; first < parts->items->len;) {
        struct run run = run_at(parts, first);
        const struct proto_field *field = field_numbered(type, run.items->number);
        INVARIANT(field);
        if (show_field(walk, type, parts, field, run) != 0)
            return walk_blame(walk, field->name);
        first += (guint)run.count;
    }
    if (parts->unknown->len > 0 && show_name(walk, slice_of(UNKNOWN_MEMBER)) == 0) {
        show_bytes(walk, slice_of_string(parts->unknown));
        walk->unknowns++;
    }
    g_string_append_c(walk->out, '}');
    return 0;
}

static int show_message(struct walk *walk, const struct proto_type *type, struct slice bytes)
{
    __attribute__((cleanup(parts_clear))) struct parts parts;
    if (take_apart(type, bytes, &parts, walk) != 0 || walk_enter(walk) != 0)
        return -1;
    return walk_leave(walk, show_parts(walk, type, &parts));
}

static int show(const void *compiled, struct slice indexes, struct slice body, struct walk *walk)
{
    const struct proto_type *type = find_message(compiled, indexes, walk);
    return type ? show_message(walk, type, body) : -1;
}

static void append_tag(struct walk *walk, int64_t number, enum proto_wire wire)
{
    varint_append(walk->out, (uint64_t)number << 3 | wire);
}

/* Puts the tag and the size in front of what has been written since `start`. */
static int enclose(struct walk *walk, int64_t number, size_t start)
{
    g_autoptr(GString) head = g_string_new(NULL);
    varint_append(head, (uint64_t)number << 3 | WIRE_SIZED);
    varint_append(head, walk->out->len - start);
    g_string_insert_len(walk->out, (gssize)start, head->str, (gssize)head->len);
    return 0;
}

/* Takes over the bytes, and fails if there are none. */
static int append_taken(struct walk *walk, GString *taken)
{
    g_autoptr(GString) bytes = taken;
    if (bytes)
        g_string_append_len(walk->out, bytes->str, (gssize)bytes->len);
    return bytes ? 0 : -1;
}

static int take_bits(struct walk *walk, const struct proto_field *field, const json_t *json,
                     uint64_t *bits)
{
    enum proto_kind kind = field->kind;
    if (kind == PROTO_BOOL)
        return take_boolean(walk, json, bits);
    if (kind == PROTO_FLOAT || kind == PROTO_DOUBLE)
        return take_real(walk, json, kind == PROTO_FLOAT ? 4 : 8, bits);
    if (kind == PROTO_UINT64 || kind == PROTO_FIXED64)
        return take_unsigned(walk, json, bits);
    if (kind == PROTO_ENUM && !json_is_number(json)) {
        const struct proto_field *symbol =
            field_named(field->type, json_slice(json), "must be one of", walk);
        *bits = symbol ? (uint64_t)symbol->number : 0;
        return symbol ? 0 : -1;
    }
    bool is_unsigned = kind == PROTO_UINT32 || kind == PROTO_FIXED32;
    bool is_wide = kind == PROTO_INT64 || kind == PROTO_SINT64 || kind == PROTO_SFIXED64;
    int64_t max = is_wide ? INT64_MAX : is_unsigned ? UINT32_MAX : INT32_MAX, number = 0;
    int rc = take_integer(walk, json, is_unsigned ? 0 : -max - 1, max, &number);
    *bits = kind == PROTO_SINT32 || kind == PROTO_SINT64 ? zigzag_encode(number) : (uint64_t)number;
    return rc;
}

static int encode_message(struct walk *walk, const struct proto_type *type, json_t *json);

/* Without a tag or a size. */
static int encode_bare(struct walk *walk, const struct proto_field *field, json_t *json)
{
    if (field->kind == PROTO_MESSAGE)
        return encode_message(walk, field->type, json);
    if (field->kind == PROTO_BYTES)
        return append_taken(walk, take_bytes(walk, json));
    struct slice text = NO_SLICE;
    uint64_t bits = 0;
    enum proto_wire wire = wire_of(field->kind);
    if ((wire == WIRE_SIZED ? take_string(walk, json, &text)
                            : take_bits(walk, field, json, &bits)) != 0)
        return -1;
    if (wire == WIRE_SIZED)
        g_string_append_len(walk->out, text.data, (gssize)text.size);
    else if (wire == WIRE_VARINT)
        varint_append(walk->out, bits);
    else
        little_endian_append(walk->out, bits, wire == WIRE_4_BYTES ? 4 : 8);
    return 0;
}

static int encode_single(struct walk *walk, const struct proto_field *field, json_t *json)
{
    size_t start = walk->out->len;
    if (wire_of(field->kind) == WIRE_SIZED)
        return encode_bare(walk, field, json) != 0 ? -1 : enclose(walk, field->number, start);
    append_tag(walk, field->number, wire_of(field->kind));
    return encode_bare(walk, field, json);
}

static int encode_map(struct walk *walk, const struct proto_field *field, json_t *json)
{
    if (!json_is_object(json))
        return FAIL(walk->err, "must be an object");
    const struct proto_field *key_field = proto_field_at(field->type, 0);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json, name, value) {
        json_auto_t *key = key_field->kind == PROTO_BOOL ? json_loads(name, JSON_DECODE_ANY, NULL)
                                                         : json_string(name);
        size_t start = walk->out->len;
        if (encode_single(walk, key_field, key) != 0 ||
            encode_single(walk, proto_field_at(field->type, 1), value) != 0)
            return walk_blame(walk, name);
        enclose(walk, field->number, start);
    }
    return 0;
}

/* Every reader takes numbers packed, whatever its schema says. */
static int encode_array(struct walk *walk, const struct proto_field *field, json_t *json)
{
    if (!json_is_array(json))
        return FAIL(walk->err, "must be an array");
    bool is_packed = wire_of(field->kind) != WIRE_SIZED;
    size_t start = walk->out->len;
    for (size_t i = 0; i < json_array_size(json); i++) {
        if ((is_packed ? encode_bare : encode_single)(walk, field, json_array_get(json, i)) != 0)
            return walk_blame_index(walk, i);
    }
    return is_packed ? enclose(walk, field->number, start) : 0;
}

/* NULL if it is left out or null. */
static json_t *member(json_t *message, const char *name)
{
    json_t *json = json_object_get(message, name);
    return json_is_null(json) ? NULL : json;
}

static int64_t number_in(json_t *message, const char *name)
{
    int64_t number = 0;
    struct walk aside = { .err = &(struct error){ "" } };
    return take_integer(&aside, member(message, name), INT32_MIN, UINT32_MAX, &number) == 0 ? number
                                                                                            : 0;
}

static int encode_field(struct walk *walk, const struct proto_type *type, guint index,
                        json_t *message)
{
    const struct proto_field *field = proto_field_at(type, index);
    json_t *json = member(message, field->name);
    if (!json)
        return field->is_required && field->kind != PROTO_UNKNOWN ? FAIL(walk->err, "is missing")
                                                                  : 0;
    for (guint i = 0; field->oneof && i < index; i++) {
        const struct proto_field *other = proto_field_at(type, i);
        if (other->oneof == field->oneof && member(message, other->name))
            return FAIL(walk->err, "is in a oneof with %.60s; give only one of them", other->name);
    }
    if (field->is_repeated)
        return (is_map(field) ? encode_map : encode_array)(walk, field, json);
    int64_t scale = is_decimal(type, field, 0) ? number_in(message, "scale") : -1;
    if (!is_decimal(type, field, scale))
        return encode_single(walk, field, json);
    size_t start = walk->out->len;
    GString *bytes = take_decimal(walk, json, (int)scale, number_in(message, "precision"));
    return append_taken(walk, bytes) != 0 ? -1 : enclose(walk, field->number, start);
}

static int encode_timestamp(struct walk *walk, const json_t *json)
{
    struct moment moment = { .digits = NANOS_DIGITS };
    if (take_time(walk, json, TIME_INSTANT, &moment) != 0)
        return -1;
    const int64_t numbers[] = { moment.seconds, moment.fraction };
    for (int i = 0; i < 2; i++) {
        if (numbers[i] != 0) {
            append_tag(walk, i + 1, WIRE_VARINT);
            varint_append(walk->out, (uint64_t)numbers[i]);
        }
    }
    return 0;
}

static int encode_unknown(struct walk *walk, const struct proto_type *type, const json_t *json)
{
    g_autoptr(GString) bytes = take_bytes(walk, json);
    if (!bytes)
        return -1;
    __attribute__((cleanup(parts_clear))) struct parts parts;
    if (take_apart(type, slice_of_string(bytes), &parts, walk) != 0 || parts.items->len > 0)
        return FAIL(walk->err, "must be as it was shown, or \"\"");
    walk->unknowns++;
    return append_taken(walk, g_steal_pointer(&bytes));
}

static int encode_members(struct walk *walk, const struct proto_type *type, json_t *json)
{
    if (!json_is_object(json))
        return is_timestamp(type) ? encode_timestamp(walk, json)
                                  : FAIL(walk->err, "must be an object");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json, name, value) {
        if (!g_str_equal(name, UNKNOWN_MEMBER) &&
            !field_named(type, slice_of(name), "is not a field; there are", walk))
            return walk_blame(walk, name);
    }
    for (guint i = 0; i < type->fields->len; i++) {
        if (encode_field(walk, type, i, json) != 0)
            return walk_blame(walk, proto_field_at(type, i)->name);
    }
    value = json_object_get(json, UNKNOWN_MEMBER);
    return value && encode_unknown(walk, type, value) != 0 ? walk_blame(walk, UNKNOWN_MEMBER) : 0;
}

static int encode_message(struct walk *walk, const struct proto_type *type, json_t *json)
{
    return walk_enter(walk) != 0 ? -1 : walk_leave(walk, encode_members(walk, type, json));
}

static int encode(const void *compiled, struct slice indexes, json_t *json, struct walk *walk)
{
    const struct proto_type *type = find_message(compiled, indexes, walk);
    return type ? encode_message(walk, type, json) : -1;
}

const struct format protobuf_format = {
    "PROTOBUF",   .has_indexes = true, .compile = compile, .free = proto_types_free,
    .show = show, .encode = encode,
};

/* NOLINTEND(misc-no-recursion) */
