#include "wire/edit.h"

/* Reads null, a string, {"text": ...} or {"base64": ...}. */
static int read_bytes(struct wrapper *wrapper, json_t *json, const char *name, struct slice *bytes,
                      struct error *err)
{
    bool has_one = json_object_size(json) == 1;
    struct slice base64 = has_one ? json_slice(json_object_get(json, "base64")) : NO_SLICE;
    *bytes = json_slice(has_one ? json_object_get(json, "text") : json);
    if (bytes->data || json_is_null(json))
        return 0;
    if (!base64.data)
        return FAIL(err, "%s must be null, a string, {\"text\": ...} or {\"base64\": ...}", name);

    GString *decoded = slice_from_base64(base64);
    if (!decoded)
        return FAIL(err, "%s is not standard padded base64", name);
    *bytes = wrapper_keep_bytes(wrapper, decoded);
    return 0;
}

static int read_headers(struct wrapper *wrapper, json_t *headers, struct error *err)
{
    if (!json_is_array(headers) || json_array_size(headers) > EDIT_HEADERS_MAX)
        return FAIL(err, "headers must be an array of at most %d", EDIT_HEADERS_MAX);
    wrapper_clear_headers(wrapper);
    for (size_t i = 0; i < json_array_size(headers); i++) {
        json_t *name = NULL, *value = NULL;
        struct header header = { 0 };
        if (json_unpack(json_array_get(headers, i), "{s:o, s:o !}", "name", &name, "value", &value))
            return FAIL(err, "each header must be {\"name\": ..., \"value\": ...}");
        if (read_bytes(wrapper, name, "a header's name", &header.name, err) != 0 ||
            read_bytes(wrapper, value, "a header's value", &header.value, err) != 0)
            return -1;
        if (!header.name.data)
            return FAIL(err, "a header's name cannot be null");
        if (header_is_ours(&header) && wrapper->dead_reason != DEAD_MALFORMED)
            return FAIL(err, "retryd sets the retryd-* headers itself; leave them out");
        wrapper_add_header(wrapper, &header);
    }
    return 0;
}

static int apply_member(struct wrapper *wrapper, const char *name, json_t *json,
                        const struct config *config, struct error *err)
{
    if (g_str_equal(name, "key"))
        return read_bytes(wrapper, json, name, &wrapper->original.key, err);
    if (g_str_equal(name, "value"))
        return read_bytes(wrapper, json, name, &wrapper->original.value, err);
    if (g_str_equal(name, "headers"))
        return read_headers(wrapper, json, err);
    if (!g_str_equal(name, "target"))
        return FAIL(err, "%.60s cannot be edited; there are key, value, headers and target", name);
    wrapper->target_topic = json_slice(json);
    return config_check_target(config, wrapper->target_topic, err);
}

int edit_set(struct wrapper *wrapper, json_t *changes, const struct config *config,
             struct error *err)
{
    if (json_object_size(changes) == 0)
        return FAIL(err, "give at least one of key, value, headers and target");
    const char *name = NULL;
    json_t *json = NULL;
    json_object_foreach (changes, name, json) {
        if (apply_member(wrapper, name, json, config, err) != 0)
            return -1;
    }
    return 0;
}

int edit_check_size(const struct wrapper *wrapper, const struct config *config, struct error *err)
{
    const struct record *record = &wrapper->original;
    size_t size = record->key.size + record->value.size;
    for (size_t i = 0; i < record->header_count; i++)
        size += record->headers[i].name.size + record->headers[i].value.size;
    if ((int64_t)size > config->max_record_bytes)
        return FAIL(err, "the edited record has %zu bytes, more than [retry] max_record_size",
                    size);
    return 0;
}

void edit_save(json_t *decision, const struct wrapper *wrapper)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    wrapper_encode(wrapper, bytes);
    json_object_set_new(decision, "wrapper", json_base64(slice_of_string(bytes)));
}

int edit_load(struct wrapper *wrapper, const json_t *decision, struct error *err)
{
    GString *bytes = slice_from_base64(json_slice(json_object_get(decision, "wrapper")));
    if (!bytes) {
        wrapper_init(wrapper);
        return FAIL(err, "its edit cannot be read; undo the edit");
    }
    int rc = wrapper_decode(wrapper, slice_of_string(bytes), err);
    wrapper_keep_bytes(wrapper, bytes);
    return rc == 0 ? 0 : FAIL(err, "its edit cannot be read; undo the edit");
}
