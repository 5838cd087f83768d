/* Three lines: a schema's type, the schema, and an edit in JSON. The rest is a payload, without the
 * first five bytes of its frame. */
#include "fuzz.h"
#include "schema/schema.h"

static struct frame frame_of(const GString *value)
{
    struct frame frame;
    INVARIANT(frame_read(&frame, &(struct record){ .value = slice_of_string(value) }, PART_VALUE));
    return frame;
}

/* What an edit saves can be shown, and saving what is shown then changes nothing. */
static void check_edit(const struct schema *schema, const struct frame *old, struct slice text)
{
    g_autoptr(GString) saved = g_string_new(NULL);
    g_autoptr(GString) shown = g_string_new(NULL);
    g_autoptr(GString) again = g_string_new(NULL);
    struct error err = { "" };
    if (schema_encode(schema, old, text, saved, &err) != 0) {
        INVARIANT(*err.text);
        return;
    }
    struct frame frame = frame_of(saved);
    INVARIANT(frame.id == old->id && schema_show(schema, &frame, shown, &err) == 0);
    if (schema_encode(schema, &frame, slice_of_string(shown), again, &err) == 0)
        INVARIANT(g_string_equal(saved, again));
}

void fuzz(struct slice input)
{
    struct frame frame;
    frame_read(&frame, &(struct record){ .key = input }, PART_KEY);
    g_autofree char *type = slice_to_text(take_line(&input));
    const struct document document = { "", take_line(&input) };
    struct slice edit = take_line(&input);
    struct schema schema = { 0 };
    struct error err = { "" };
    if (schema_compile(&schema, type, &document, 1, &err) != 0) {
        INVARIANT(*err.text);
        return;
    }

    g_autoptr(GString) value = g_string_new_len("\0\0\0\0\7", 5);
    g_autoptr(GString) shown = g_string_new(NULL);
    frame = frame_of(g_string_append_len(value, slice_data(input), (gssize)input.size));
    if (schema_show(&schema, &frame, shown, &err) == 0) {
        json_error_t error;
        json_auto_t *json = json_schema_parse(slice_of_string(shown), 0, &error);
        INVARIANT(json || json_error_code(&error) == json_error_null_byte_in_key);
        check_edit(&schema, &frame, slice_of_string(shown));
    }
    check_edit(&schema, &frame, edit);
    schema_clear(&schema);
}
