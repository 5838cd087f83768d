#include "schema/payload.h"

#include "wire/edit.h"
#include "wire/value_text.h"

/* Of several subjects, the one that is named after the topic. */
static const json_t *choose_use(const json_t *uses, const struct record *record, enum part part)
{
    g_autofree char *usual = g_strdup_printf("%.*s-%s", SLICE_ARGS(record->topic), part_name(part));
    for (size_t i = 0; i < json_array_size(uses); i++) {
        if (slice_is(json_slice(json_object_get(json_array_get(uses, i), "subject")), usual))
            return json_array_get(uses, i);
    }
    return json_array_get(uses, 0);
}

bool payload_describe(struct schemas *schemas, const struct record *record, enum part part,
                      json_t **decoded)
{
    struct frame frame;
    *decoded = NULL;
    if (!schemas || !frame_read(&frame, record, part))
        return true;
    struct schema_lookup found = schemas_find(schemas, &frame);
    if (found.state == SCHEMA_COMING)
        return false;

    g_autoptr(GString) text = g_string_new(NULL);
    struct error err = { "" };
    bool is_ready = found.state == SCHEMA_READY;
    if (!is_ready)
        error_format(&err, "%s", found.problem);
    else if (schema_show(found.schema, &frame, text, &err) != 0)
        error_wrap(&err, "it does not fit its schema");
    const json_t *use = choose_use(found.uses, record, part);
    json_t *version = json_object_get(use, "version");
    *decoded = json_pack("{s:s, s:s*, s:s*, s:O*, s:o}", "schema_id", strchr(frame.name, '/') + 1,
                         "format", is_ready ? found.schema->format->name : NULL, "subject",
                         json_string_value(json_object_get(use, "subject")), "version",
                         json_is_integer(version) ? version : NULL, *err.text ? "problem" : "json",
                         json_text(*err.text ? slice_of(err.text) : slice_of_string(text)));
    return true;
}

enum payload_match payload_search(struct schemas *schemas, const struct record *record,
                                  struct slice text, struct error *err)
{
    if (value_has_text(record->value, text))
        return PAYLOAD_HAS;
    enum payload_match match = PAYLOAD_LACKS;
    for (enum part part = 0; schemas && part < PART_COUNT; part++) {
        struct frame frame;
        if (!frame_read(&frame, record, part))
            continue;
        struct schema_lookup found = schemas_find(schemas, &frame);
        if (found.state == SCHEMA_READY) {
            g_autoptr(GString) json = g_string_new(NULL);
            struct error unread;
            if (schema_show(found.schema, &frame, json, &unread) == 0 &&
                value_has_text(slice_of_string(json), text))
                return PAYLOAD_HAS;
        } else if (found.state != SCHEMA_NONE) {
            error_format(err, "%s", found.problem);
            match = MAX(match, found.state == SCHEMA_COMING ? PAYLOAD_COMING : PAYLOAD_UNKNOWN);
        }
    }
    return match;
}

/* What someone has typed or saved from an editor, in UTF-8 or not. */
static bool is_typed(struct slice bytes)
{
    if (slice_starts_with(bytes, "\xff\xfe") || slice_starts_with(bytes, "\xfe\xff"))
        return true;
    for (size_t i = 0; i < bytes.size; i++) {
        if (g_ascii_iscntrl(bytes.data[i]) && !g_ascii_isspace(bytes.data[i]))
            return false;
    }
    return slice_is_text(bytes) || (bytes.size > 0 && strchr("{[\"", bytes.data[0]));
}

static void set_part(struct record *record, enum part part, struct slice bytes)
{
    *(part == PART_KEY ? &record->key : &record->value) = bytes;
}

/* The edited headers count, so an edit that removes the schema's header frees the part of it. */
static bool read_frame(struct frame *frame, struct record edited, enum part part,
                       struct slice bytes)
{
    set_part(&edited, part, bytes);
    return frame_read(frame, &edited, part);
}

static enum payload_edit fit_part(struct schemas *schemas, struct wrapper *wrapper, enum part part,
                                  struct slice before, struct slice original, struct error *err)
{
    struct record *record = &wrapper->original;
    struct slice given = part_of(record, part);
    struct frame frame;
    if (!given.data || (before.data && slice_equal(given, before)) ||
        !read_frame(&frame, *record, part, before.data ? before : original))
        return PAYLOAD_EDITED;

    bool is_json = is_typed(given), is_framed = is_json || frame_read(&frame, record, part);
    struct schema_lookup found = schemas_find(schemas, &frame);
    if (found.state != SCHEMA_READY) {
        error_format(err,
                     "it names a schema, and text cannot be encoded without that: %s. A raw edit "
                     "takes text as it is",
                     found.problem);
        return found.state == SCHEMA_COMING ? PAYLOAD_WAITS
               : !is_json                   ? PAYLOAD_EDITED
               : found.state == SCHEMA_AWAY ? PAYLOAD_AWAY
                                            : PAYLOAD_REFUSED;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    int rc = is_json     ? schema_encode(found.schema, &frame, given, out, err)
             : is_framed ? schema_check(found.schema, &frame, err)
                         : FAIL(err, "it is neither JSON in UTF-8 nor bytes that name a schema");
    if (rc == 0 && is_json)
        set_part(record, part, wrapper_keep_bytes(wrapper, g_steal_pointer(&out)));
    return rc == 0 ? PAYLOAD_EDITED : PAYLOAD_REFUSED;
}

enum payload_edit payload_edit(struct schemas *schemas, struct wrapper *wrapper,
                               const struct record *original, json_t *changes,
                               const struct config *config, struct error *err)
{
    const struct record before = wrapper->original, first = original ? *original : before;
    if (edit_set(wrapper, changes, config, err) != 0)
        return PAYLOAD_REFUSED;
    for (enum part part = 0; original && part < PART_COUNT; part++) {
        enum payload_edit result =
            fit_part(schemas, wrapper, part, part_of(&before, part), part_of(&first, part), err);
        if (result != PAYLOAD_EDITED) {
            error_wrap(err, "%s", part_name(part));
            return result;
        }
    }
    return edit_check_size(wrapper, config, err) == 0 ? PAYLOAD_EDITED : PAYLOAD_REFUSED;
}
