#include "http/decoded.h"

#include "schema/payload.h"
#include "wire/edit.h"

/* Returns an object with a Decoded for each part that names a schema, or NULL while one is coming.
 */
static json_t *describe(const struct request *request, const json_t *record, const json_t *contents)
{
    const struct instance *instance = request->instance;
    json_auto_t *decoded = json_object();
    json_auto_t *payload = json_pack("{s:O, s:O, s:O}", "key", json_object_get(contents, "key"),
                                     "value", json_object_get(contents, "value"), "headers",
                                     json_object_get(contents, "headers"));
    if (!instance->schemas || !payload)
        return json_incref(decoded);

    /* As a malformed one, it may have any header. */
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.dead_reason = DEAD_MALFORMED;
    wrapper.original.topic = json_slice(json_object_get(record, "topic"));
    bool is_read = edit_set(&wrapper, payload, instance->config, &(struct error){ "" }) == 0;
    bool is_whole = true;
    for (enum part part = 0; is_read && part < PART_COUNT; part++) {
        json_t *one = NULL;
        is_whole = payload_describe(instance->schemas, &wrapper.original, part, &one) && is_whole;
        if (one)
            json_object_set_new(decoded, part_name(part), one);
    }
    wrapper_clear(&wrapper);
    return is_whole ? json_incref(decoded) : NULL;
}

static void step_reply(struct request *request)
{
    json_t *record = request->held;
    json_t *versions[] = { json_object_get(record, "original"), json_object_get(record, "edit") };
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        json_auto_t *decoded = describe(request, record, versions[i]);
        if (!decoded) {
            request_rest(request, step_reply);
            return;
        }
        if (json_object_size(decoded) > 0)
            json_object_set(versions[i], "decoded", decoded);
    }
    request_reply(request, MHD_HTTP_OK, json_incref(record));
}

void decoded_reply(struct request *request, json_t *record)
{
    request->held = record;
    step_reply(request);
}

bool decoded_substitute(const struct request *request, json_t *record)
{
    json_t *edit = json_object_get(record, "edit");
    json_t *latest = json_is_object(edit) ? edit : json_object_get(record, "original");
    json_auto_t *decoded = describe(request, record, latest);
    for (enum part part = 0; part < PART_COUNT; part++) {
        json_t *text = json_object_get(json_object_get(decoded, part_name(part)), "json");
        if (text)
            json_object_set_new(latest, part_name(part), json_pack("{s:O}", "text", text));
    }
    return decoded != NULL;
}

bool decoded_add_key(const struct request *request, json_t *item, struct slice wrapper_bytes)
{
    if (!request->instance->schemas)
        return true;
    struct wrapper wrapper;
    json_auto_t *decoded = NULL;
    bool is_whole =
        wrapper_decode(&wrapper, wrapper_bytes, &(struct error){ "" }) != 0 ||
        payload_describe(request->instance->schemas, &wrapper.original, PART_KEY, &decoded);
    struct slice text = json_slice(json_object_get(decoded, "json"));
    if (text.data)
        json_object_set_new(item, "decoded_key", json_text(slice_cut(text, SUMMARY_KEY_MAX)));
    wrapper_clear(&wrapper);
    return is_whole;
}
