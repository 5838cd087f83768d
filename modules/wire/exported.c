#include "wire/exported.h"

#include "wire/decision.h"

static const char *const editable[] = { "key", "value", "headers", "target" };

static bool is_bytes(const json_t *json, struct slice bytes)
{
    if (json_is_null(json) || !bytes.data)
        return json_is_null(json) && !bytes.data;
    bool has_one = json_object_size(json) == 1;
    struct slice text = json_slice(has_one ? json_object_get(json, "text") : json);
    if (text.data)
        return slice_equal(text, bytes);
    struct slice base64 = has_one ? json_slice(json_object_get(json, "base64")) : NO_SLICE;
    g_autoptr(GString) decoded = base64.data ? slice_from_base64(base64) : NULL;
    return decoded && slice_equal(slice_of_string(decoded), bytes);
}

static bool are_headers(const json_t *json, const struct record *record)
{
    bool is_same = json_is_array(json) && json_array_size(json) == record->header_count;
    for (size_t i = 0; is_same && i < record->header_count; i++) {
        const json_t *given = json_array_get(json, i);
        const struct header *header = &record->headers[i];
        is_same = json_object_size(given) == 2 &&
                  is_bytes(json_object_get(given, "name"),
                           (struct slice){ slice_data(header->name), header->name.size }) &&
                  is_bytes(json_object_get(given, "value"), header->value);
    }
    return is_same;
}

/* A list shows these names cut short, and as valid UTF-8. */
static bool is_name(const json_t *json, struct slice name)
{
    json_auto_t *whole = json_text(name);
    json_auto_t *cut = json_text(slice_cut(name, FAILURE_TYPE_MAX));
    return json_equal(json, whole) || json_equal(json, cut);
}

/* Whether the JSON says what the wrapper has as that member, in whichever spelling. */
static bool is_member(const char *name, const json_t *json, const struct wrapper *wrapper)
{
    const struct record *record = &wrapper->original;
    if (g_str_equal(name, "target"))
        return is_name(json, wrapper_target(wrapper));
    if (g_str_equal(name, "headers"))
        return are_headers(json, record);
    return is_bytes(json, g_str_equal(name, "key") ? record->key : record->value);
}

/* A change that would have no effect is refused, lest it pass for done. */
static int check_the_rest(json_t *line, const struct wrapper *wrapper, struct error *err)
{
    const json_t *original = json_object_get(line, "original");
    const struct {
        const char *name;
        const json_t *json;
        struct slice text;
    } fixed[] = {
        { "id", json_object_get(line, "id"), wrapper->id },
        { "group", json_object_get(line, "group"), wrapper->group },
        { "topic", json_object_get(line, "topic"), wrapper->original.topic },
        { "original.topic", json_object_get(original, "topic"), wrapper->original.topic },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (fixed[i].json && !is_name(fixed[i].json, fixed[i].text))
            return FAIL(err,
                        "%s cannot be changed; original.key, original.value, "
                        "original.headers and target can",
                        fixed[i].name);
    }
    const json_t *key = json_object_get(line, "key");
    if (key && !is_bytes(key, slice_cut(wrapper->original.key, SUMMARY_KEY_MAX)) &&
        !json_equal(key, json_object_get(original, "key")))
        return FAIL(err, "key only repeats the start of original.key; change that one");
    return 0;
}

static int check_names(json_t *object, const char *what, const char *const *names,
                       struct error *err)
{
    if (object && !json_is_object(object))
        return FAIL(err, "%s must be an object", what);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value) {
        if (!g_strv_contains(names, name))
            return FAIL(err, "%s has no member %.60s", what, name);
    }
    return 0;
}

static int check_shape(json_t *line, struct error *err)
{
    static const char *const in_original[] = { "topic", "partition", "offset",  "timestamp_ms",
                                               "key",   "value",     "headers", NULL };
    static const char *const in_edit[] = {
        "by", "at_ms", "target", "key", "value", "headers", NULL
    };
    if (!json_is_object(line))
        return FAIL(err, "it is not an object, as each line of an export is");
    if (json_object_get(line, "value") || json_object_get(line, "headers"))
        return FAIL(err, "the value and the headers belong in original, as original.value");
    json_t *edit = json_object_get(line, "edit");
    if (check_names(json_object_get(line, "original"), "original", in_original, err) != 0)
        return -1;
    return json_is_null(edit) ? 0 : check_names(edit, "edit", in_edit, err);
}

static int read_wrapper(struct exported *exported, struct slice base64, struct error *err)
{
    exported->bytes = base64.data ? slice_from_base64(base64) : NULL;
    if (!exported->bytes)
        return FAIL(err, "wrapper is not base64; leave it as the export has it");
    struct wrapper wrapper;
    int rc = wrapper_decode(&wrapper, slice_of_string(exported->bytes), err);
    if (rc == 0 && wrapper.id.size == 0)
        rc = FAIL(err, "it has no id");
    if (rc == 0)
        exported->ref = decision_dead_letter_name(&wrapper);
    else
        error_wrap(err, "wrapper is not as an export has it");
    if (rc == 0 && wrapper.order.is_set) {
        wrapper.order = (struct retryd_order){ 0 };
        exported->restored_ref = decision_dead_letter_name(&wrapper);
    }
    wrapper_clear(&wrapper);
    return rc;
}

/* jq may write a large integer with an exponent. */
static int64_t time_of(const json_t *json)
{
    return (int64_t)CLAMP(json_number_value(json), 0, 1e15);
}

int exported_read(struct exported *exported, json_t *line, struct error *err)
{
    const json_t *edit = json_object_get(line, "edit"), *at = json_object_get(edit, "at_ms");
    *exported = (struct exported){
        .died_ms = time_of(json_object_get(line, "died_at_ms")),
        .seen_ms = at                                               ? time_of(at)
                   : json_is_false(json_object_get(line, "edited")) ? 0
                                                                    : -1,
        .drops_edit = json_is_null(edit) && json_is_true(json_object_get(line, "edited")),
        .line = line,
    };
    const json_t *wrapper = json_object_get(line, "wrapper");
    struct slice ref = json_slice(json_object_get(line, "ref"));
    if (check_shape(line, err) != 0 ||
        (wrapper && read_wrapper(exported, json_slice(wrapper), err) != 0))
        return -1;
    if (wrapper && ref.data && !slice_is(ref, exported->ref))
        return FAIL(err, "ref and wrapper are not of one dead letter; leave both as they were");
    if (!wrapper && !ref.data)
        return FAIL(err, "it names no dead letter; keep the export's wrapper or its ref");
    if (!wrapper)
        exported->ref = slice_to_text(ref);
    return 0;
}

void exported_clear(struct exported *exported)
{
    g_free(exported->ref);
    g_free(exported->restored_ref);
    if (exported->bytes)
        g_string_free(exported->bytes, TRUE);
}

static int add_change(const struct exported *exported, const char *name,
                      const struct wrapper *before, const struct wrapper *current, json_t *changes,
                      struct error *err)
{
    bool is_target = g_str_equal(name, "target");
    json_t *line = exported->line;
    json_t *in_original =
        json_object_get(is_target ? line : json_object_get(line, "original"), name);
    json_t *in_edit = json_object_get(json_object_get(line, "edit"), name);
    bool is_changed = in_original && !is_member(name, in_original, before);

    /* The edit may be what took a secret out of the original. */
    if (is_changed && in_edit && !is_member(name, in_edit, before) &&
        !json_equal(in_original, in_edit) && !is_member(name, in_original, current))
        return FAIL(err,
                    "%s%s is changed, but a replay sends edit.%s; change that one, or set edit to "
                    "null to start again",
                    is_target ? "" : "original.", name, name);

    json_t *wanted = is_changed || exported->drops_edit ? in_original : in_edit;
    if (wanted && !is_member(name, wanted, current))
        json_object_set(changes, name, wanted);
    return 0;
}

json_t *exported_changes(const struct exported *exported, const struct wrapper *original,
                         const struct wrapper *current, struct error *err)
{
    /* A record that has died again has the same ref, and may have other headers. */
    struct wrapper own;
    wrapper_init(&own);
    int rc = exported->bytes ? wrapper_decode(&own, slice_of_string(exported->bytes), err) : 0;
    const struct wrapper *before = exported->bytes ? &own : original;
    if (rc == 0)
        rc = check_the_rest(exported->line, before, err);

    json_auto_t *changes = json_object();
    for (size_t i = 0; rc == 0 && i < G_N_ELEMENTS(editable); i++)
        rc = add_change(exported, editable[i], before, current, changes, err);
    wrapper_clear(&own);
    return rc == 0 ? json_incref(changes) : NULL;
}
