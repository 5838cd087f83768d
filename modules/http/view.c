#include "http/view.h"

#include <inttypes.h>

#include "wire/edit.h"
#include "wire/outgoing.h"

static json_t *view_number(int64_t number)
{
    return number == ABSENT ? json_null() : json_integer(number);
}

static json_t *view_payload(const struct record *record)
{
    json_t *headers = json_array();
    for (size_t i = 0; i < record->header_count; i++) {
        const struct header *header = &record->headers[i];
        struct slice name = { slice_data(header->name), header->name.size };
        json_array_append_new(headers, json_pack("{s:o, s:o}", "name", json_bytes(name), "value",
                                                 json_bytes(header->value)));
    }
    return json_pack("{s:o, s:o, s:o}", "key", json_bytes(record->key), "value",
                     json_bytes(record->value), "headers", headers);
}

json_t *view_summary(const struct wrapper *wrapper)
{
    const struct record *original = &wrapper->original;
    g_autoptr(GString) error = g_string_new(NULL);
    wrapper_last_error(wrapper, error);
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:I, s:I, s:o, s:o, s:o, s:I}", "id", json_text(wrapper->id), "topic",
        json_text(slice_cut(original->topic, FAILURE_TYPE_MAX)), "target",
        json_text(slice_cut(wrapper_target(wrapper), FAILURE_TYPE_MAX)), "group",
        json_text(wrapper->group), "attempt", (json_int_t)wrapper->attempt, "replays",
        (json_int_t)wrapper->replays, "key", json_bytes(slice_cut(original->key, SUMMARY_KEY_MAX)),
        "request_id", json_text(slice_cut(wrapper->request_id, WRAPPER_REQUEST_ID_MAX)), "error",
        json_text(slice_of_string(error)), "size_bytes", (json_int_t)original->value.size);
}

void view_add_detail(json_t *summary, const struct wrapper *wrapper)
{
    const struct record *record = &wrapper->original;
    json_t *original =
        json_pack("{s:o, s:o, s:o, s:o}", "topic", json_text(record->topic), "partition",
                  view_number(record->partition), "offset", view_number(record->offset),
                  "timestamp_ms", view_number(record->timestamp_ms));
    json_object_update_new(original, view_payload(record));

    json_t *failures = json_array(), *remaining = json_array();
    for (size_t i = 0; i < wrapper->failure_count; i++) {
        const struct failure *failure = &wrapper->failures[i];
        json_array_append_new(
            failures, json_pack("{s:I, s:o, s:o}", "at_ms", (json_int_t)failure->at_ms, "type",
                                json_text(failure->type), "message", json_text(failure->message)));
    }
    for (size_t i = 0; i < wrapper->remaining.count; i++)
        json_array_append_new(remaining,
                              json_integer((json_int_t)MIN(wrapper->remaining.ms[i], INT64_MAX)));
    json_object_update_new(summary, json_pack("{s:o, s:o, s:o}", "original", original, "failures",
                                              failures, "remaining_ms", remaining));
}

/* Who made a decision, and when. */
static json_t *view_author(const json_t *decision)
{
    return json_pack("{s:o, s:I}", "by", json_text(json_slice(json_object_get(decision, "by"))),
                     "at_ms", json_integer_value(json_object_get(decision, "at_ms")));
}

static json_t *view_edit(const json_t *decision)
{
    struct wrapper wrapper;
    json_t *edit = json_null();
    if (edit_load(&wrapper, decision, &(struct error){ "" }) == 0) {
        edit = view_author(decision);
        json_object_set_new(edit, "target", json_text(wrapper_target(&wrapper)));
        json_object_update_new(edit, view_payload(&wrapper.original));
    }
    wrapper_clear(&wrapper);
    return edit;
}

json_t *view_dead_letter(const struct dead_entry *letter, bool has_detail)
{
    struct wrapper wrapper;
    /* One that the disk has damaged still shows, with its ref, and exports as it is. */
    if (wrapper_decode(&wrapper, letter->bytes, &(struct error){ "" }) != 0) {
        wrapper_clear(&wrapper);
        wrapper_init(&wrapper);
    }
    json_t *json = view_summary(&wrapper);
    json_object_update_new(
        json, json_pack("{s:o, s:s, s:o, s:I, s:b}", "ref", json_text(slice_of(letter->ref)),
                        "reason", dead_reason_name(wrapper.dead_reason), "cause",
                        json_sprintf("%012" PRIx64, letter->cause), "died_at_ms",
                        (json_int_t)letter->died_ms, "edited", letter->is_edited));
    if (has_detail) {
        view_add_detail(json, &wrapper);
        json_object_set_new(json, "edit", view_edit(letter->edit));
    }
    wrapper_clear(&wrapper);
    return json;
}

json_t *view_partition(const char *topic, int32_t partition)
{
    return json_pack("{s:o, s:i}", "topic", json_text(slice_of(topic)), "partition", partition);
}
