#include "schema/schema.h"

enum { PATH_SHOWN_MAX = 300 };

static struct walk walk_start(GString *out, struct error *err)
{
    return (struct walk){ out ? g_string_truncate(out, 0) : NULL, g_string_new(NULL), err };
}

/* Puts the path in front of an error. Returns `rc`. */
static int walk_end(struct walk *walk, int rc)
{
    struct slice path = slice_of(walk->path->str + (*walk->path->str == '.'));
    if (rc != 0 && path.size > 0)
        error_wrap(walk->err, "%.*s", SLICE_ARGS(slice_cut(path, PATH_SHOWN_MAX)));
    g_string_free(walk->path, TRUE);
    return rc;
}

int schema_compile(struct schema *schema, const char *type, const struct document *documents,
                   size_t count, struct error *err)
{
    const struct format *const formats[] = { &avro_format, &protobuf_format, &json_schema_format };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(type ? type : avro_format.name, formats[i]->name) != 0)
            continue;
        struct walk walk = walk_start(NULL, err);
        *schema = (struct schema){ formats[i], formats[i]->compile(documents, count, &walk) };
        return walk_end(&walk, schema->compiled ? 0 : -1);
    }
    return FAIL(err, "its type is %.40s, and not Avro, Protobuf or JSON Schema", type);
}

void schema_clear(struct schema *schema)
{
    if (schema->compiled)
        schema->format->free(schema->compiled);
    *schema = (struct schema){ 0 };
}

static int split(const struct schema *schema, const struct frame *frame, struct slice *indexes,
                 struct slice *body, struct error *err)
{
    if (frame_split(frame, schema->format->has_indexes, indexes, body))
        return 0;
    return FAIL(err, "its frame does not say which message it is");
}

int schema_show(const struct schema *schema, const struct frame *frame, GString *out,
                struct error *err)
{
    struct slice indexes, body;
    if (split(schema, frame, &indexes, &body, err) != 0)
        return -1;
    struct walk walk = walk_start(out, err);
    return walk_end(&walk, schema->format->show(schema->compiled, indexes, body, &walk));
}

/* What Windows' editors put in front, and all editors behind. */
static struct slice trim(struct slice text)
{
    if (slice_starts_with(text, "\xef\xbb\xbf"))
        text = (struct slice){ text.data + 3, text.size - 3 };
    return slice_trim(text);
}

static json_t *parse(const struct format *format, struct slice text, struct error *err)
{
    json_error_t error;
    json_t *json =
        format->is_json_text
            ? json_schema_parse(text, JSON_REJECT_DUPLICATES, &error)
            : json_loadb(slice_data(text), text.size,
                         JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (!json)
        error_format(err, "it is not JSON: line %d: %s%s", error.line, error.text,
                     json_error_code(&error) == json_error_numeric_overflow ? "; put it in quotes"
                                                                            : "");
    return json;
}

/* Returns how many messages in it have unknown fields, or -1 if it cannot be shown. */
static int show_body(const struct schema *schema, struct slice indexes, struct slice body,
                     GString *out, struct error *err)
{
    struct walk walk = walk_start(out, err);
    int rc = walk_end(&walk, schema->format->show(schema->compiled, indexes, body, &walk));
    return rc == 0 ? walk.unknowns : -1;
}

int schema_encode(const struct schema *schema, const struct frame *old, struct slice text,
                  GString *out, struct error *err)
{
    struct slice indexes, old_body;
    text = trim(text);
    json_auto_t *json = parse(schema->format, text, err);
    if (!json || split(schema, old, &indexes, &old_body, err) != 0)
        return -1;
    struct walk walk = walk_start(out, err);
    if (walk_end(&walk, schema->format->encode(schema->compiled, indexes, json, &walk)) != 0)
        return -1;
    if (schema->format->is_json_text)
        g_string_append_len(out, text.data, (gssize)text.size);

    /* What is saved must be readable again. What was there need not have been. */
    g_autoptr(GString) before = g_string_new(NULL);
    g_autoptr(GString) after = g_string_new(NULL);
    int unknowns = show_body(schema, indexes, old_body, before, err);
    if (show_body(schema, indexes, slice_of_string(out), after, err) < 0)
        return -1;
    if (walk.unknowns < unknowns)
        return FAIL(err, "it would lose fields that its schema does not know; keep each "
                         "\"" UNKNOWN_MEMBER "\" as it is shown, or set it to \"\" to drop them");
    if (unknowns >= 0 && slice_equal(trim(slice_of_string(before)), slice_of_string(after)))
        g_string_append_len(g_string_truncate(out, 0), old_body.data, (gssize)old_body.size);
    g_string_prepend_len(out, old->bytes.data, (gssize)(old->bytes.size - old_body.size));
    return 0;
}

int schema_check(const struct schema *schema, const struct frame *frame, struct error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) again = g_string_new(NULL);
    int rc = schema_show(schema, frame, text, err);
    return rc == 0 && schema->format->is_json_text
               ? schema_encode(schema, frame, slice_of_string(text), again, err)
               : rc;
}
