#include "wire/wrapper.h"

#include <inttypes.h>

void wrapper_init(struct wrapper *wrapper)
{
    /* The options' array is large and needs no clearing. */
    memset(wrapper, 0, offsetof(struct wrapper, remaining));
    wrapper->remaining.count = 0;
    wrapper->original = RECORD_INIT;
    wrapper->payload_crc32 = ABSENT;
}

void wrapper_clear(struct wrapper *wrapper)
{
    g_clear_pointer(&wrapper->headers, g_array_unref);
    g_clear_pointer(&wrapper->owned, g_ptr_array_unref);
}

struct slice wrapper_keep(struct wrapper *wrapper, char *text)
{
    if (!wrapper->owned)
        wrapper->owned = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(wrapper->owned, text);
    return slice_of(text);
}

struct slice wrapper_keep_bytes(struct wrapper *wrapper, GString *bytes)
{
    size_t size = bytes->len;
    return (struct slice){ wrapper_keep(wrapper, g_string_free(bytes, FALSE)).data, size };
}

void wrapper_add_header(struct wrapper *wrapper, const struct header *header)
{
    if (!wrapper->headers)
        wrapper->headers = g_array_sized_new(FALSE, FALSE, sizeof *header, 8);
    g_array_append_vals(wrapper->headers, header, 1);
    wrapper->original.headers = &g_array_index(wrapper->headers, struct header, 0);
    wrapper->original.header_count = wrapper->headers->len;
}

void wrapper_clear_headers(struct wrapper *wrapper)
{
    g_clear_pointer(&wrapper->headers, g_array_unref);
    wrapper->original.headers = NULL;
    wrapper->original.header_count = 0;
}

static struct slice keep_text(struct wrapper *wrapper, struct slice text, size_t max_bytes)
{
    /* Cleaning never shortens, so cutting first gives the same result for less work. */
    text = (struct slice){ text.data, MIN(text.size, max_bytes + 4) };
    return slice_cut(wrapper_keep(wrapper, slice_to_text(text)), max_bytes);
}

struct failure *wrapper_next_failure(struct wrapper *wrapper)
{
    if (wrapper->failure_count == WRAPPER_FAILURES_MAX) {
        wrapper->failure_count--;
        memmove(&wrapper->failures[1], &wrapper->failures[2],
                (WRAPPER_FAILURES_MAX - 2) * sizeof(struct failure));
    }
    struct failure *failure = &wrapper->failures[wrapper->failure_count++];
    *failure = (struct failure){ 0 };
    return failure;
}

void wrapper_add_failure(struct wrapper *wrapper, int64_t at_ms, struct slice type,
                         struct slice message)
{
    struct failure *failure = wrapper_next_failure(wrapper);
    failure->at_ms = at_ms;
    failure->type = keep_text(wrapper, type, FAILURE_TYPE_MAX);
    failure->message = keep_text(wrapper, message, FAILURE_MESSAGE_MAX);
}

void wrapper_name_after(struct wrapper *wrapper, const struct record *first_read)
{
    char *id =
        g_strdup_printf("%.*s:%" PRId64 ":%" PRId64 ":%" PRId64 ":%.*s",
                        SLICE_ARGS(first_read->topic), first_read->partition, first_read->offset,
                        MAX(first_read->timestamp_ms, -1), SLICE_ARGS(wrapper->group));
    wrapper->id = wrapper_keep(wrapper, id);
}

void wrapper_set_request_id(struct wrapper *wrapper, struct slice request_id)
{
    wrapper->request_id = keep_text(wrapper, request_id, WRAPPER_REQUEST_ID_MAX);
}

const char *dead_reason_name(uint32_t reason)
{
    static const char *const names[DEAD_REASON_COUNT] = {
        "UNSPECIFIED", "EXHAUSTED", "NOT_RETRYABLE", "MALFORMED", "REFUSED", "UNDELIVERABLE",
    };
    return names[reason < DEAD_REASON_COUNT ? reason : DEAD_UNSPECIFIED];
}

json_t *wrapper_log_fields(const struct wrapper *wrapper)
{
    return json_pack("{s:o, s:o, s:o, s:I}", "id", json_text(wrapper->id), "request_id",
                     json_text(slice_cut(wrapper->request_id, WRAPPER_REQUEST_ID_MAX)), "topic",
                     json_text(slice_cut(wrapper_target(wrapper), FAILURE_TYPE_MAX)), "attempt",
                     (json_int_t)wrapper->attempt);
}
