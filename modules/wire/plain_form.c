#include "wire/plain_form.h"

#include "base/clock.h"
#include "wire/outgoing.h"
#include "wire/receipt.h"

enum { OUTAGE_DELAY_MS = 1000, OUTAGE_DELAY_MAX_MS = 30000 };

/* What a sender may ask for, and what retryd itself puts on a redelivery or a dead letter. */
static const char *const request_headers[] = {
    "retryd-target",    "retryd-delays",    "retryd-deliver-at",
    "retryd-partition", UNAVAILABLE_HEADER, NEVER_RETRY_HEADER,
    SCHEDULE_ID_HEADER, CANCEL_HEADER,      NULL
};
static const char *const written_headers[] = { "retryd-id",    "retryd-attempt", "retryd-replays",
                                               "retryd-group", "retryd-state",   "retryd-check",
                                               "retryd-topic", "retryd-reason",  "retryd-error",
                                               DIED_AT_HEADER, RECEIPT_HEADER,   NULL };

static int check_header(const struct record *record, struct slice name, struct error *err)
{
    struct slice trimmed = slice_trim(name);
    size_t size = strlen("retryd");
    if (trimmed.size <= size || g_ascii_strncasecmp(trimmed.data, "retryd", size) != 0)
        return 0;

    g_autofree char *text = slice_to_text(slice_cut(trimmed, 60));
    g_autofree char *meant = g_strdelimit(g_ascii_strdown(text, -1), "_. ", '-');
    bool is_request = g_strv_contains(request_headers, meant);
    if (!is_request && !g_strv_contains(written_headers, meant)) {
        if (trimmed.data[size] != '-')
            return 0;
        g_autofree char *known = g_strjoinv(", ", (char **)request_headers);
        return FAIL(err, "there is no header %s; there are retryd-group, retryd-error, %s", text,
                    known);
    }
    if (!slice_is(name, meant))
        return FAIL(err, "the header \"%s\" must be spelt exactly %s", text, meant);
    if (g_str_equal(meant, CANCEL_HEADER))
        return FAIL(err,
                    "%s must be a schedule id of 1 to %d bytes of UTF-8, on a record with no value "
                    "and no other retryd- header",
                    meant, RETRYD_SCHEDULE_ID_MAX);
    if (is_request && !record_last_header(record, "retryd-target"))
        return FAIL(err, "the header %s needs a retryd-target beside it", meant);
    return 0;
}

int forward_check_headers(const struct record *record, struct error *err)
{
    for (size_t i = 0; i < record->header_count; i++) {
        if (check_header(record, record->headers[i].name, err) != 0)
            return -1;
    }
    return 0;
}

struct slice forward_cancelled_id(const struct record *record)
{
    struct slice id = record_header_text(record, CANCEL_HEADER);
    if (id.size == 0 || id.size > RETRYD_SCHEDULE_ID_MAX || !slice_is_text(id) ||
        record->value.size > 0)
        return NO_SLICE;
    for (size_t i = 0; i < record->header_count; i++) {
        if (header_is_ours(&record->headers[i]) &&
            !slice_is(record->headers[i].name, CANCEL_HEADER))
            return NO_SLICE;
    }
    return id;
}

static bool is_dropped(struct slice name, const char *const *dropped)
{
    for (; dropped && *dropped; dropped++) {
        size_t size = strcspn(*dropped, "*");
        bool is_prefix = (*dropped)[size] == '*';
        if ((is_prefix ? name.size >= size : name.size == size) &&
            memcmp(slice_data(name), *dropped, size) == 0)
            return true;
    }
    return false;
}

static void fill_payload(struct wrapper *wrapper, const struct record *record,
                         const struct forward *forward)
{
    wrapper->original.key = record->key;
    wrapper->original.value = record->value;
    wrapper_clear_headers(wrapper);
    for (size_t i = 0; i < record->header_count; i++) {
        const struct header *header = &record->headers[i];
        if (!header_is_ours(header) && !is_dropped(header->name, forward->dropped_headers))
            wrapper_add_header(wrapper, header);
    }
}

void forward_wrap(struct wrapper *wrapper, const struct record *record,
                  const struct forward *forward)
{
    wrapper_init(wrapper);
    wrapper->original = forward->origin;
    if (wrapper->original.timestamp_ms == ABSENT)
        wrapper->original.timestamp_ms = record->timestamp_ms;
    fill_payload(wrapper, record, forward);
    wrapper->group = forward->group;
    wrapper_name_after(wrapper, record);
    wrapper_set_request_id(wrapper, record_request_id(record, forward->request_id_header));
}

static int read_state(struct wrapper *state, struct slice text, struct error *err)
{
    GString *bytes = slice_from_base64(text);
    if (!bytes)
        return FAIL(err, "retryd-state is not base64");

    int rc = wrapper_decode(state, slice_of_string(bytes), err);
    wrapper_keep_bytes(state, bytes);
    if (rc != 0)
        error_wrap(err, "retryd-state cannot be read");
    return rc;
}

/* Turns the state into the wrapper of the same record's next failure. */
static void resume(struct wrapper *state, const struct record *record,
                   const struct forward *forward)
{
    /* One id must never cover two records, or two groups: a decision about one dead letter would
     * hide the other. */
    bool same =
        slice_equal(state->group, forward->group) && state->id.size > 0 &&
        (state->payload_crc32 == ABSENT || state->payload_crc32 == record_payload_crc32(record));
    state->group = forward->group;
    if (!same)
        wrapper_name_after(state, record);

    if (state->original.partition == ABSENT && state->target_topic.size == 0)
        state->original.partition = forward->origin.partition;
    state->payload_crc32 = ABSENT;
    state->dead_reason = DEAD_UNSPECIFIED;
    state->delay_ms = 0;
    state->order.is_follower = false;
    if (state->attempt == 0)
        state->outage = (struct retryd_outage){ 0 };
    fill_payload(state, record, forward);
}

static void take_option(struct wrapper *wrapper)
{
    struct delays *remaining = &wrapper->remaining;
    if (remaining->count == 0) {
        wrapper->dead_reason = DEAD_EXHAUSTED;
        return;
    }
    wrapper->attempt += wrapper->attempt < UINT32_MAX;
    wrapper->delay_ms = remaining->ms[0];
    memmove(remaining->ms, remaining->ms + 1, --remaining->count * sizeof remaining->ms[0]);
}

/* Notes the failure in the outage, as a library would. Returns whether the record waits for it. */
static bool wait_for_dependency(struct wrapper *wrapper, const struct forward *forward,
                                int64_t at_ms)
{
    struct retryd_outage *outage = &wrapper->outage;
    uint32_t before =
        slice_equal(wrapper_dependency(wrapper), forward->dependency) ? outage->failures : 0;
    outage->failures = 0;
    if (!forward->is_unavailable || forward->never_retries)
        return false;

    outage->since_ms = outage->is_set ? outage->since_ms : at_ms;
    outage->is_set = true;
    outage->dependency =
        (struct retryd_bytes){ forward->dependency.data, forward->dependency.size };
    outage->patience_ms = (uint64_t)forward->patience_ms;
    if (at_ms >= clock_add(outage->since_ms, outage->patience_ms))
        return false;
    outage->failures = before + (before < UINT32_MAX);
    wrapper->attempt += wrapper->attempt < UINT32_MAX;
    wrapper->delay_ms = MIN(OUTAGE_DELAY_MS << MIN(before, 5), OUTAGE_DELAY_MAX_MS);
    return true;
}

int forward_fail(struct wrapper *wrapper, const struct record *record,
                 const struct forward *forward, int64_t now_ms, struct error *err)
{
    wrapper_init(wrapper);
    struct slice state = record_header_text(record, "retryd-state");
    if (state.data && read_state(wrapper, state, err) != 0)
        return -1;

    /* Spaces or quotes around a group that comes back as it was sent are part of its name. */
    struct forward exact = *forward;
    const struct header *group = record_last_header(record, "retryd-group");
    if (group && wrapper->group.size > 0 && slice_equal(group->value, wrapper->group))
        exact.group = group->value;
    forward = &exact;

    bool same_target = state.data && slice_equal(wrapper_target(wrapper), forward->origin.topic);
    bool other_group = wrapper->group.size > 0 && !slice_equal(wrapper->group, forward->group);
    bool is_copied = other_group && wrapper->payload_crc32 != ABSENT &&
                     wrapper->payload_crc32 != record_payload_crc32(record);
    bool continues = same_target && wrapper->attempt > 0 && !is_copied;
    g_autofree char *refusal = NULL;
    if (continues && other_group)
        refusal = g_strdup_printf("group \"%.*s\" failed on a retry that was meant for group "
                                  "\"%.*s\"; it must skip records whose retryd-group is another's",
                                  SLICE_ARGS(forward->group), SLICE_ARGS(wrapper->group));

    if (same_target && !other_group) {
        resume(wrapper, record, forward);
    } else {
        wrapper_clear(wrapper);
        forward_wrap(wrapper, record, forward);
    }
    int64_t failed_ms = record->timestamp_ms == ABSENT ? now_ms : record->timestamp_ms;
    wrapper_add_failure(wrapper, failed_ms, forward->error_type, forward->error_message);
    if (refusal) {
        wrapper_condemn(wrapper, DEAD_REFUSED, refusal, now_ms);
        return 0;
    }

    if (!forward->delays)
        wrapper->remaining.count = 0;
    else if (!continues)
        wrapper->remaining = *forward->delays;
    if (forward->never_retries)
        wrapper->remaining.count = 0;
    if (!wait_for_dependency(wrapper, forward, failed_ms))
        take_option(wrapper);
    if (forward->never_retries)
        wrapper->dead_reason = DEAD_NOT_RETRYABLE;
    return !continues;
}
