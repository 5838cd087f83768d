#include "schema/proto_types.h"

#include "base/varint.h"

enum { NAME_BYTES_MAX = 1024, FIELD_NUMBER_MAX = (1 << 29) - 1 };

static void type_free(void *pointer)
{
    struct proto_type *type = pointer;
    g_array_unref(type->fields);
    g_ptr_array_unref(type->messages);
    g_free(type);
}

struct proto_types *proto_types_new(void)
{
    struct proto_types *types = g_new(struct proto_types, 1);
    *types =
        (struct proto_types){ g_ptr_array_new_with_free_func(type_free),
                              g_hash_table_new(g_str_hash, g_str_equal), g_string_chunk_new(1024) };
    return types;
}

void proto_types_free(void *compiled)
{
    struct proto_types *types = compiled;
    g_ptr_array_unref(types->all);
    g_hash_table_unref(types->by_name);
    g_string_chunk_free(types->names);
    g_free(types);
}

const char *proto_types_keep(struct proto_types *types, struct slice name)
{
    g_autofree char *text = slice_to_text(name);
    return g_string_chunk_insert_const(types->names, text);
}

struct proto_type *proto_types_add(struct proto_types *types, const struct proto_type *outer,
                                   struct slice name, struct walk *walk)
{
    const char *space = outer ? outer->name : "";
    if (strlen(space) + name.size > NAME_BYTES_MAX) {
        error_format(walk->err, "a name has more than %d bytes", NAME_BYTES_MAX);
        return NULL;
    }
    g_autofree char *full = g_strdup_printf("%s%s%.*s", space, *space ? "." : "", SLICE_ARGS(name));
    struct proto_type *type = g_new(struct proto_type, 1);
    *type = (struct proto_type){ proto_types_keep(types, slice_of(full)),
                                 .fields = g_array_new(FALSE, FALSE, sizeof(struct proto_field)),
                                 .messages = g_ptr_array_new() };
    g_ptr_array_add(types->all, type);
    if (outer && !g_hash_table_contains(types->by_name, type->name))
        g_hash_table_insert(types->by_name, (char *)type->name, type);
    return type;
}

/* Looks from the innermost scope outwards. */
static const struct proto_type *look_up(const struct proto_types *types, const char *scope,
                                        const char *name)
{
    g_autofree char *space = g_strdup(*name == '.' ? "" : scope);
    while (*space) {
        g_autofree char *full = g_strconcat(space, ".", name, NULL);
        const struct proto_type *type = g_hash_table_lookup(types->by_name, full);
        if (type)
            return type;
        char *dot = strrchr(space, '.');
        *(dot ? dot : space) = '\0';
    }
    return g_hash_table_lookup(types->by_name, name + (*name == '.'));
}

static int compare_numbers(const void *first, const void *second)
{
    const struct proto_field *a = first, *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

static bool is_usable_entry(const struct proto_type *type)
{
    if (type->fields->len != 2)
        return false;
    const struct proto_field *key = proto_field_at(type, 0), *value = proto_field_at(type, 1);
    return key->number == 1 && value->number == 2 && !key->is_repeated && !value->is_repeated &&
           !key->oneof && !key->type && key->kind > PROTO_FLOAT && key->kind != PROTO_BYTES &&
           value->kind != PROTO_UNKNOWN;
}

static int resolve_fields(const struct proto_types *types, struct proto_type *type,
                          struct walk *walk)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < type->fields->len; i++) {
        struct proto_field *field = &g_array_index(type->fields, struct proto_field, i);
        if (!g_hash_table_add(names, (char *)field->name) || *field->name == '@' ||
            field->number < (type->is_enum ? INT32_MIN : 1) ||
            field->number > (type->is_enum ? INT32_MAX : FIELD_NUMBER_MAX) ||
            (i > 0 && !type->is_enum && field->number == field[-1].number))
            return FAIL(walk->err, "%.200s.%.60s has a name or a number that cannot be used",
                        type->name, field->name);
        if (field->kind == PROTO_UNKNOWN && field->type_name)
            field->type = look_up(types, type->name, field->type_name);
        if (field->type)
            field->kind = field->type->is_enum ? PROTO_ENUM : PROTO_MESSAGE;
    }
    return 0;
}

int proto_types_resolve(struct proto_types *types, struct walk *walk)
{
    for (guint i = 0; i < types->all->len; i++) {
        struct proto_type *type = types->all->pdata[i];
        g_array_sort(type->fields, compare_numbers);
        if (resolve_fields(types, type, walk) != 0)
            return -1;
        type->is_map_entry = type->is_map_entry && is_usable_entry(type);
    }
    return 0;
}

int proto_take_value(struct slice *bytes, struct proto_item *item, struct walk *walk)
{
    uint64_t size = item->wire == WIRE_8_BYTES ? 8 : item->wire == WIRE_4_BYTES ? 4 : 0;
    if (size == 0 && item->wire != WIRE_VARINT && item->wire != WIRE_SIZED)
        return FAIL(walk->err, "has the wire type %d, which retryd does not read", item->wire);
    if ((size == 0 && !varint_take(bytes, item->wire == WIRE_SIZED ? &size : &item->bits)) ||
        size > bytes->size)
        return FAIL(walk->err, "is cut short");
    item->bytes = (struct slice){ bytes->data, size };
    if (item->wire != WIRE_VARINT)
        item->bits = item->wire == WIRE_SIZED ? 0 : little_endian_read(item->bytes);
    *bytes = (struct slice){ bytes->data + size, bytes->size - size };
    return 0;
}

int proto_take_item(struct slice *bytes, struct proto_item *item, struct walk *walk)
{
    uint64_t tag = 0;
    if (!varint_take(bytes, &tag) || tag >> 3 == 0 || tag >> 3 > FIELD_NUMBER_MAX)
        return FAIL(walk->err, "has a field without a valid number");
    *item = (struct proto_item){ (int64_t)(tag >> 3), (enum proto_wire)(tag & 7) };
    return proto_take_value(bytes, item, walk);
}
