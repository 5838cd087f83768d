#include "schema/avro_types.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, and walk_enter bounds the depth. */

enum { NAME_BYTES_MAX = 1024 };

static const char *const kind_names[] = { "null",   "boolean", "int",    "long",  "float",
                                          "double", "bytes",   "string", "array", "map",
                                          "record", "enum",    "fixed",  "union" };

struct compiler {
    struct avro_types *types;
    struct walk *walk;
    GArray *uses; /* A name may be defined in a document that is read later. */
};

struct use {
    const struct avro_type **slot;
    const char *full_name, *name;
};

static void *own(struct compiler *compiler, size_t count, size_t size)
{
    void *memory = g_malloc0_n(MAX(count, 1), size);
    g_ptr_array_add(compiler->types->owned, memory);
    return memory;
}

static const char *keep_name(struct compiler *compiler, const char *space, const char *name)
{
    g_autofree char *full = *space && !strchr(name, '.') ? g_strconcat(space, ".", name, NULL)
                                                         : g_strdup(name + (*name == '.'));
    return g_string_chunk_insert_const(compiler->types->names, full);
}

static const char *text_in(const json_t *json, const char *member)
{
    return json_string_value(json_object_get(json, member));
}

/* Avro says to ignore a logical type that is unknown or does not fit. */
static void read_logical_type(struct avro_type *type, const json_t *json)
{
    static const struct {
        const char *name;
        enum avro_kind kind;
        enum time_form time;
        int digits;
    } times[] = {
        { "date", AVRO_INT, TIME_DATE, 0 },
        { "time-millis", AVRO_INT, TIME_OF_DAY, 3 },
        { "time-micros", AVRO_LONG, TIME_OF_DAY, 6 },
        { "timestamp-millis", AVRO_LONG, TIME_INSTANT, 3 },
        { "timestamp-micros", AVRO_LONG, TIME_INSTANT, 6 },
        { "timestamp-nanos", AVRO_LONG, TIME_INSTANT, 9 },
        { "local-timestamp-millis", AVRO_LONG, TIME_LOCAL, 3 },
        { "local-timestamp-micros", AVRO_LONG, TIME_LOCAL, 6 },
        { "local-timestamp-nanos", AVRO_LONG, TIME_LOCAL, 9 },
    };
    const char *name = text_in(json, "logicalType");
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        if (type->kind == times[i].kind && g_strcmp0(name, times[i].name) == 0) {
            type->time = times[i].time;
            type->digits = times[i].digits;
        }
    }
    double scale = json_number_value(json_object_get(json, "scale"));
    double precision = json_number_value(json_object_get(json, "precision"));
    if (g_strcmp0(name, "decimal") == 0 && precision >= 1 && scale >= 0 &&
        scale <= MIN(precision, DECIMAL_SCALE_MAX) &&
        (type->kind == AVRO_BYTES || (type->kind == AVRO_FIXED && type->size > 0))) {
        type->digits = (int)scale;
        type->precision = (int64_t)MIN(precision, INT32_MAX);
    }
}

static int compile_type(struct compiler *compiler, const json_t *json, const char *space,
                        const struct avro_type **slot);

static int compile_members(struct compiler *compiler, struct avro_type *type, const json_t *list,
                           const char *space)
{
    if (!json_is_array(list))
        return FAIL(compiler->walk->err, "%s lacks its fields or symbols", type->name);
    type->count = json_array_size(list);
    type->members = own(compiler, type->count, sizeof *type->members);
    for (size_t i = 0; i < type->count; i++) {
        const json_t *item = json_array_get(list, i);
        const char *name = type->kind == AVRO_RECORD ? text_in(item, "name")
                           : type->kind == AVRO_ENUM ? json_string_value(item)
                                                     : "";
        if (!name || strlen(name) > NAME_BYTES_MAX)
            return FAIL(compiler->walk->err, "a member of %s has no usable name", type->name);
        type->members[i].name = g_string_chunk_insert_const(compiler->types->names, name);
        if (type->kind != AVRO_ENUM &&
            compile_type(compiler, type->kind == AVRO_RECORD ? json_object_get(item, "type") : item,
                         space, &type->members[i].type) != 0)
            return -1;
    }
    return 0;
}

static int compile_named(struct compiler *compiler, struct avro_type *type, const json_t *json,
                         const char *space)
{
    const char *name = text_in(json, "name"), *own_space = text_in(json, "namespace");
    if (name)
        type->name = keep_name(compiler, own_space ? own_space : space, name);
    if (!name || strlen(type->name) > NAME_BYTES_MAX)
        return FAIL(compiler->walk->err, "a %s has no usable name", kind_names[type->kind]);
    if (!g_hash_table_contains(compiler->types->by_name, type->name))
        g_hash_table_insert(compiler->types->by_name, (char *)type->name, type);

    if (type->kind == AVRO_FIXED) {
        int64_t size = 0;
        int rc =
            take_integer(compiler->walk, json_object_get(json, "size"), 0, WALK_OUT_MAX, &size);
        type->size = (size_t)size;
        return rc == 0 ? 0 : walk_blame(compiler->walk, "size");
    }
    const char *dot = strrchr(type->name, '.');
    g_autofree char *inner_space = g_strndup(type->name, dot ? (size_t)(dot - type->name) : 0);
    return compile_members(compiler, type,
                           json_object_get(json, type->kind == AVRO_ENUM ? "symbols" : "fields"),
                           inner_space);
}

static int compile_kind(struct compiler *compiler, const json_t *json, const char *space,
                        const struct avro_type **slot)
{
    const json_t *inner = json_is_object(json) ? json_object_get(json, "type") : json;
    const char *name = json_string_value(inner);
    if (!name && inner != json)
        return compile_type(compiler, inner, space, slot);
    if (!name && !json_is_array(json))
        return FAIL(compiler->walk->err, "a type is missing");

    enum avro_kind kind = name ? AVRO_NULL : AVRO_UNION;
    while (kind < AVRO_UNION &&
           !g_str_equal(g_str_equal(name, "error") ? "record" : name, kind_names[kind]))
        kind++;
    if (name && (kind == AVRO_UNION || (kind > AVRO_STRING && inner == json))) {
        if (strlen(name) > NAME_BYTES_MAX)
            return FAIL(compiler->walk->err, "a name has more than %d bytes", NAME_BYTES_MAX);
        const struct use use = { slot, keep_name(compiler, space, name),
                                 keep_name(compiler, "", name) };
        g_array_append_val(compiler->uses, use);
        return 0;
    }

    struct avro_type *type = own(compiler, 1, sizeof *type);
    *type = (struct avro_type){ kind, kind_names[kind] };
    *slot = type;
    int rc = 0;
    if (kind == AVRO_UNION) {
        rc = compile_members(compiler, type, json, space);
    } else if (kind >= AVRO_RECORD) {
        rc = compile_named(compiler, type, json, space);
    } else if (kind >= AVRO_ARRAY) {
        type->members = own(compiler, 1, sizeof *type->members);
        rc = compile_type(compiler, json_object_get(json, kind == AVRO_MAP ? "values" : "items"),
                          space, &type->members->type);
    }
    read_logical_type(type, json);
    return rc;
}

static int compile_type(struct compiler *compiler, const json_t *json, const char *space,
                        const struct avro_type **slot)
{
    if (walk_enter(compiler->walk) != 0)
        return -1;
    return walk_leave(compiler->walk, compile_kind(compiler, json, space, slot));
}

static int compile_all(struct compiler *compiler, const struct document *documents, size_t count)
{
    struct avro_types *types = compiler->types;
    const struct avro_type **roots = own(compiler, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        json_error_t error;
        json_auto_t *json =
            json_loadb(slice_data(documents[i].text), documents[i].text.size,
                       JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
        if (!json)
            return FAIL(compiler->walk->err, "it is not JSON: %s", error.text);
        if (compile_type(compiler, json, "", &roots[i]) != 0)
            return -1;
    }
    for (guint i = 0; i < compiler->uses->len; i++) {
        const struct use *use = &g_array_index(compiler->uses, struct use, i);
        *use->slot = g_hash_table_lookup(types->by_name, use->full_name);
        if (!*use->slot && !(*use->slot = g_hash_table_lookup(types->by_name, use->name)))
            return FAIL(compiler->walk->err, "nothing defines %.200s", use->full_name);
    }
    types->root = roots[0];
    return 0;
}

void *avro_types_compile(const struct document *documents, size_t count, struct walk *walk)
{
    struct avro_types *types = g_new(struct avro_types, 1);
    *types =
        (struct avro_types){ NULL, g_hash_table_new(g_str_hash, g_str_equal),
                             g_ptr_array_new_with_free_func(g_free), g_string_chunk_new(1024) };
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct use));
    if (compile_all(&(struct compiler){ types, walk, uses }, documents, count) == 0)
        return types;
    avro_types_free(types);
    return NULL;
}

void avro_types_free(void *compiled)
{
    struct avro_types *types = compiled;
    g_hash_table_unref(types->by_name);
    g_ptr_array_unref(types->owned);
    g_string_chunk_free(types->names);
    g_free(types);
}

/* NOLINTEND(misc-no-recursion) */
