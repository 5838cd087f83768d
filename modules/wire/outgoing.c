#include "wire/outgoing.h"

#include <inttypes.h>

#include "base/clock.h"

#define BASE64_SIZE(bytes) (((bytes) + 2) / 3 * 4)

void outgoing_init(struct outgoing *out)
{
    out->headers = g_array_new(FALSE, FALSE, sizeof(struct header));
    out->bytes = g_string_new(NULL);
    out->text = g_string_new(NULL);
}

void outgoing_clear(struct outgoing *out)
{
    g_array_unref(out->headers);
    g_string_free(out->bytes, TRUE);
    g_string_free(out->text, TRUE);
}

static void start(struct outgoing *out, struct slice topic, struct slice key, struct slice value)
{
    out->record = RECORD_INIT;
    out->record.topic = topic;
    out->record.key = key;
    out->record.value = value;
    g_array_set_size(out->headers, 0);
}

static void add_header(struct outgoing *out, struct slice name, struct slice value)
{
    g_array_append_vals(out->headers, &(struct header){ .name = name, .value = value }, 1);
    out->record.headers = &g_array_index(out->headers, struct header, 0);
    out->record.header_count = out->headers->len;
}

void outgoing_add_header(struct outgoing *out, const char *name, struct slice text)
{
    add_header(out, slice_of(name), (struct slice){ slice_data(text), text.size });
}

static void add_number(struct outgoing *out, const char *name, uint32_t number, char digits[12])
{
    g_snprintf(digits, 12, "%" PRIu32, number);
    outgoing_add_header(out, name, slice_of(digits));
}

/* Writes base64 of the state into out->text, halving the failures' text until it fits. A state
 * that is too long without any goes as it is: a long header beats a lost policy. */
static void encode_state(struct outgoing *out, const struct wrapper *wrapper)
{
    struct wrapper state;
    memcpy(&state, wrapper, offsetof(struct wrapper, remaining.ms));
    memcpy(state.remaining.ms, wrapper->remaining.ms, wrapper->remaining.count * sizeof(uint64_t));
    state.payload_crc32 = record_payload_crc32(&wrapper->original);
    state.dead_reason = DEAD_UNSPECIFIED;
    state.schedule_id = NO_SLICE;
    state.original.key = state.original.value = NO_SLICE;
    state.original.header_count = 0;

    wrapper_encode(&state, out->bytes);
    for (size_t limit = FAILURE_MESSAGE_MAX;
         BASE64_SIZE(out->bytes->len) > STATE_HEADER_MAX && limit > 0;) {
        limit /= 2;
        for (size_t i = 0; i < state.failure_count; i++) {
            state.failures[i].type = slice_cut(state.failures[i].type, limit);
            state.failures[i].message = slice_cut(state.failures[i].message, limit);
        }
        wrapper_encode(&state, out->bytes);
    }

    g_autofree char *text = g_base64_encode((guchar *)out->bytes->str, out->bytes->len);
    g_string_assign(out->text, text);
}

/* Ties the other headers to this record, for readers that cannot decode the state. */
static void add_check(struct outgoing *out)
{
    const struct record *record = &out->record;
    g_snprintf(out->check, sizeof out->check, "%.*s:%" PRIu32 ":%" PRIu32 ":%" PRId64,
               SLICE_ARGS(record->topic), slice_crc32(0, record->value),
               slice_crc32(0, record->key), record->timestamp_ms);
    outgoing_add_header(out, "retryd-check", slice_of(out->check));
}

void outgoing_redelivery(struct outgoing *out, const struct wrapper *wrapper, int64_t now_ms)
{
    const struct record *original = &wrapper->original;
    start(out, wrapper_target(wrapper), original->key, original->value);
    out->record.timestamp_ms = now_ms;
    if (slice_equal(out->record.topic, original->topic) && original->partition >= 0)
        out->record.partition = original->partition;
    if (wrapper->order.is_set)
        out->record.partition = wrapper->order.partition;

    for (size_t i = 0; i < original->header_count; i++) {
        if (!header_is_ours(&original->headers[i]))
            add_header(out, original->headers[i].name, original->headers[i].value);
    }
    outgoing_add_header(out, "retryd-id", wrapper->id);
    add_number(out, "retryd-attempt", wrapper->attempt, out->attempt);
    if (wrapper->replays > 0)
        add_number(out, "retryd-replays", wrapper->replays, out->replays);
    if (wrapper->group.size > 0)
        outgoing_add_header(out, "retryd-group", wrapper->group);
    add_check(out);
    encode_state(out, wrapper);
    outgoing_add_header(out, "retryd-state", slice_of_string(out->text));
}

static void start_wrapped(struct outgoing *out, const struct wrapper *wrapper, const char *topic)
{
    struct slice key = wrapper->original.key;
    wrapper_encode(wrapper, out->bytes);
    start(out, slice_of(topic), key.size <= OUTGOING_KEY_MAX ? key : NO_SLICE,
          slice_of_string(out->bytes));
}

void outgoing_waiting(struct outgoing *out, const struct wrapper *wrapper, const char *topic)
{
    start_wrapped(out, wrapper, topic);
    g_snprintf(out->key_hash, sizeof out->key_hash, "%012" PRIx64, wrapper->order.key_hash);
    if (wrapper->order.is_set)
        out->record.key = slice_of(out->key_hash);
}

void outgoing_dead_letter(struct outgoing *out, const struct wrapper *wrapper, const char *topic)
{
    start_wrapped(out, wrapper, topic);
    wrapper_last_error(wrapper, out->text);
    outgoing_add_header(out, "retryd-id", wrapper->id);
    outgoing_add_header(out, "retryd-topic", slice_cut(wrapper->original.topic, FAILURE_TYPE_MAX));
    outgoing_add_header(out, "retryd-group", wrapper->group);
    outgoing_add_header(out, "retryd-reason", slice_of(dead_reason_name(wrapper->dead_reason)));
    outgoing_add_header(out, "retryd-error", slice_of_string(out->text));
}

void outgoing_dead_copy(struct outgoing *out, const struct wrapper *wrapper, struct slice bytes,
                        const char *topic, int64_t died_ms)
{
    outgoing_dead_letter(out, wrapper, topic);
    out->record.value = bytes;
    g_snprintf(out->died_at, sizeof out->died_at, "%" PRId64, died_ms);
    outgoing_add_header(out, DIED_AT_HEADER, slice_of(out->died_at));
}

static bool names_a_target(const struct record *record)
{
    if (record_last_header(record, "retryd-target"))
        return true;
    struct wrapper inner;
    bool is_wrapper = wrapper_decode(&inner, record->value, &(struct error){ "" }) == 0;
    wrapper_clear(&inner);
    return is_wrapper;
}

static uint64_t wait_left_ms(const struct wrapper *wrapper, int64_t now_ms)
{
    if (wrapper->dead_reason != DEAD_REFUSED || wrapper->attempt > 0 || wrapper->failure_count == 0)
        return 0;
    int64_t refused_ms = MAX(wrapper->failures[wrapper->failure_count - 1].at_ms, 0);
    return (uint64_t)MAX(clock_add(refused_ms, wrapper->delay_ms) - now_ms, 0);
}

/* A replay to another topic keeps the usual one as the last header of its original. Like all of
 * ours, that is not delivered, so it lasts as long as the replay. */
#define USUAL_TARGET_HEADER "retryd-usual-target"

static void restore_target(struct wrapper *wrapper)
{
    struct record *original = &wrapper->original;
    size_t count = original->header_count;
    if (count == 0 || !slice_is(original->headers[count - 1].name, USUAL_TARGET_HEADER))
        return;
    wrapper->target_topic = original->headers[--original->header_count].value;
}

int outgoing_replay(struct outgoing *out, struct wrapper *wrapper, const char *retry_topic,
                    const char *target, int64_t now_ms, struct error *err)
{
    if (target) {
        struct slice usual = { slice_data(wrapper->target_topic), wrapper->target_topic.size };
        wrapper_add_header(wrapper, &(struct header){ slice_of(USUAL_TARGET_HEADER), usual });
        wrapper->target_topic = slice_of(target);
    }

    if (wrapper->dead_reason == DEAD_MALFORMED && wrapper->target_topic.size == 0) {
        if (!names_a_target(&wrapper->original))
            return FAIL(err, "a MALFORMED dead letter has no known target; give one with --to");
        start(out, slice_of(retry_topic), wrapper->original.key, wrapper->original.value);
        out->record.headers = wrapper->original.headers;
        out->record.header_count = wrapper->original.header_count;
        return 0;
    }
    wrapper->replays += wrapper->replays < UINT32_MAX;
    wrapper->delay_ms = wait_left_ms(wrapper, now_ms);
    wrapper->attempt = 0;
    wrapper->remaining.count = 0;
    wrapper->dead_reason = DEAD_UNSPECIFIED;
    wrapper->outage = (struct retryd_outage){ 0 };
    wrapper->schedule_id = NO_SLICE;
    outgoing_waiting(out, wrapper, retry_topic);
    return 0;
}

void wrapper_condemn(struct wrapper *wrapper, enum dead_reason reason, const char *cause,
                     int64_t now_ms)
{
    wrapper->dead_reason = reason;
    if (reason != DEAD_MALFORMED)
        restore_target(wrapper);
    if (wrapper->attempt == 0)
        wrapper->delay_ms = 0;
    wrapper_add_failure(wrapper, now_ms, slice_of("retryd"), slice_of(cause));
}

bool outgoing_needs_marker(const struct wrapper *letter, struct slice replayed_to)
{
    return letter->order.is_set && !slice_equal(replayed_to, wrapper_target(letter));
}

void wrapper_make_marker(struct wrapper *wrapper)
{
    wrapper->order.is_marker = true;
    wrapper->original.key = wrapper->original.value = NO_SLICE;
    wrapper_clear_headers(wrapper);
    wrapper->failure_count = wrapper->remaining.count = 0;
    wrapper->delay_ms = 0;
    wrapper->dead_reason = DEAD_UNSPECIFIED;
    wrapper->outage = (struct retryd_outage){ 0 };
}

void wrapper_init_malformed(struct wrapper *wrapper, const struct record *record, const char *cause,
                            int64_t now_ms)
{
    wrapper_init(wrapper);
    wrapper->original = *record;
    wrapper_name_after(wrapper, record);
    wrapper_condemn(wrapper, DEAD_MALFORMED, cause, now_ms);
}

void wrapper_last_error(const struct wrapper *wrapper, GString *out)
{
    g_string_truncate(out, 0);
    if (wrapper->failure_count == 0)
        return;

    const struct failure *last = &wrapper->failures[wrapper->failure_count - 1];
    g_autofree char *type = slice_to_text(slice_cut(last->type, FAILURE_TYPE_MAX));
    g_autofree char *message = slice_to_text(slice_cut(last->message, FAILURE_MESSAGE_MAX));
    g_string_printf(out, "%s%s%s", type, *type && *message ? ": " : "", message);
}
