#include "wrapper.h"

#include "kafka.h"

#include <retry.pb.h>
#include <stdlib.h>
#include <string.h>

/* A longer key is not repeated outside the wrapper: the retry topics allow only 64 KiB extra. */
enum { KEY_MAX = 16 * 1024 };

static const char *tier_for(const retryd_config *config, uint64_t delay_ms)
{
    const struct retryd_tier *shortest = &config->tiers[0];
    const struct retryd_tier *best = NULL;
    for (size_t i = 0; i < config->tier_count; i++) {
        const struct retryd_tier *tier = &config->tiers[i];
        if (tier->delay_ms < shortest->delay_ms)
            shortest = tier;
        if (tier->delay_ms <= delay_ms && (!best || tier->delay_ms > best->delay_ms))
            best = tier;
    }
    return (best ? best : shortest)->topic;
}

/* wire may point to own_topic afterwards. */
static int start_policy(struct retryd_wire *wire, const retryd_record *record, bool reads_own_topic,
                        char *own_topic, retryd_error *error)
{
    const struct retryd_policy *policy = &record->config->policy;
    wire->remaining_ms = policy->delays_ms;
    wire->remaining_count = policy->count;

    if (retryd_config_destination(record->config, reads_own_topic) == RETRYD_OWN_TOPIC) {
        if (retryd_config_own_topic(record->config, record->read_from, own_topic, error) != 0)
            return -1;
        wire->target_topic = retryd_bytes_of(own_topic);
    } else {
        bool is_on_original = retryd_bytes_equal(wire->original.topic, record->read_from);
        wire->target_topic = retryd_bytes_of(is_on_original ? "" : record->read_from);
    }
    return 0;
}

static void take_option(struct retryd_wire *wire, const retryd_record *record)
{
    if (wire->attempt < UINT32_MAX)
        wire->attempt++;
    wire->delay_ms =
        record->verdict == RETRYD_RETRY_AFTER ? record->after_ms : wire->remaining_ms[0];
    wire->remaining_ms++;
    wire->remaining_count--;
}

static void add_header(rd_kafka_headers_t *headers, const char *name, struct retryd_bytes value)
{
    rd_kafka_header_add(headers, name, -1, value.data ? value.data : "", (ssize_t)value.size);
}

static void give_up(struct retryd_wrapper *wrapper, struct retryd_wire *wire,
                    const retryd_record *record)
{
    bool is_never = record->verdict == RETRYD_RETRY_NEVER;
    wire->dead_reason = is_never ? retryd_v1_DeadReason_DEAD_REASON_NOT_RETRYABLE
                                 : retryd_v1_DeadReason_DEAD_REASON_EXHAUSTED;
    wire->delay_ms = 0;
    wire->remaining_count = 0;
    wrapper->dead_reason = is_never ? "NOT_RETRYABLE" : "EXHAUSTED";

    const struct retryd_failure *failure = &record->failure;
    char cause[RETRYD_TYPE_MAX + 2 + RETRYD_MESSAGE_MAX];
    size_t size = failure->type.size;
    memcpy(cause, failure->type.data, size);
    if (size > 0 && failure->message.size > 0) {
        cause[size++] = ':';
        cause[size++] = ' ';
    }
    memcpy(cause + size, failure->message.data, failure->message.size);
    size += failure->message.size;

    wrapper->headers = rd_kafka_headers_new(5);
    add_header(wrapper->headers, "retryd-id", wire->id);
    add_header(wrapper->headers, "retryd-topic", wire->original.topic);
    add_header(wrapper->headers, "retryd-group", wire->group);
    add_header(wrapper->headers, "retryd-reason", retryd_bytes_of(wrapper->dead_reason));
    add_header(wrapper->headers, "retryd-error", (struct retryd_bytes){ cause, size });
}

static bool copy_key(struct retryd_wrapper *wrapper, struct retryd_bytes key)
{
    if (!key.data || key.size > KEY_MAX)
        return true;
    wrapper->key = malloc(key.size + 1); /* An empty key is not NULL either. */
    if (!wrapper->key)
        return false;
    memcpy(wrapper->key, key.data, key.size);
    wrapper->key_size = key.size;
    return true;
}

/* Leaves out retryd's own headers, and uses wire up. Fails only when out of memory. */
static bool encode(struct retryd_wrapper *wrapper, struct retryd_wire *wire)
{
    static const char ours[] = "retryd-";
    struct retryd_original *original = &wire->original;
    struct retryd_header *kept = calloc(original->header_count + 1, sizeof *kept);
    if (!kept)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < original->header_count; i++) {
        struct retryd_bytes name = original->headers[i].name;
        if (name.size < strlen(ours) || memcmp(name.data, ours, strlen(ours)) != 0)
            kept[count++] = original->headers[i];
    }
    original->headers = kept;
    original->header_count = count;

    wrapper->value = malloc(retryd_wire_encode(wire, NULL));
    wrapper->value_size = retryd_wire_encode(wire, wrapper->value);
    original->headers = NULL;
    free(kept);
    return wrapper->value != NULL;
}

int retryd_wrapper_make(struct retryd_wrapper *wrapper, const retryd_record *record,
                        bool reads_own_topic, int64_t now_ms, retryd_error *error)
{
    *wrapper = (struct retryd_wrapper){ 0 };
    if (retryd_record_should_skip(record))
        return retryd_error_set(error, "the record is another group's retry: skip it");
    if (record->verdict == RETRYD_NOT_FAILED)
        return retryd_error_set(error, "the record has not failed: call retryd_fail first");

    /* A delivery to every group becomes this group's own record when it fails. */
    struct retryd_wire wire = record->known->group.size > 0 ? *record->known : record->fresh;
    wire.dead_reason = retryd_v1_DeadReason_DEAD_REASON_UNSPECIFIED;
    wire.payload_crc32 = RETRYD_ABSENT;
    char own_topic[RETRYD_TOPIC_MAX + 1];
    if (wire.attempt == 0 && start_policy(&wire, record, reads_own_topic, own_topic, error) != 0)
        return -1;

    const char *topic = record->config->dead_letter_topic;
    if (record->verdict == RETRYD_RETRY_NEVER || wire.remaining_count == 0) {
        give_up(wrapper, &wire, record);
    } else {
        take_option(&wire, record);
        topic = tier_for(record->config, wire.delay_ms);
    }
    memcpy(wrapper->topic, topic, strlen(topic) + 1);
    wrapper->attempt = wire.attempt;
    wrapper->delay_ms = wire.delay_ms;

    struct retryd_failure *failure = retryd_wire_next_failure(&wire);
    *failure = record->failure;
    failure->at_ms = now_ms;
    if (encode(wrapper, &wire) && copy_key(wrapper, wire.original.key))
        return 0;
    retryd_wrapper_clear(wrapper);
    return retryd_error_set(error, "out of memory");
}

void retryd_wrapper_clear(struct retryd_wrapper *wrapper)
{
    if (wrapper->headers)
        rd_kafka_headers_destroy(wrapper->headers);
    free(wrapper->value);
    free(wrapper->key);
    *wrapper = (struct retryd_wrapper){ 0 };
}

rd_kafka_resp_err_t retryd_wrapper_produce(const struct retryd_wrapper *wrapper,
                                           rd_kafka_t *producer, void *message_opaque)
{
    /* One list of headers: with VTYPE_HEADER, librdkafka before 2.12 frees twice on errors. */
    rd_kafka_headers_t *headers = wrapper->headers ? rd_kafka_headers_copy(wrapper->headers) : NULL;
    const rd_kafka_vu_t parts[] = {
        { RD_KAFKA_VTYPE_TOPIC, .u.cstr = wrapper->topic },
        { RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY },
        { RD_KAFKA_VTYPE_KEY, .u.mem = { wrapper->key, wrapper->key_size } },
        { RD_KAFKA_VTYPE_VALUE, .u.mem = { wrapper->value, wrapper->value_size } },
        { RD_KAFKA_VTYPE_HEADERS, .u.headers = headers },
        { RD_KAFKA_VTYPE_OPAQUE, .u.ptr = message_opaque },
    };
    rd_kafka_error_t *refusal = rd_kafka_produceva(producer, parts, sizeof parts / sizeof parts[0]);
    rd_kafka_resp_err_t code = rd_kafka_error_code(refusal);
    rd_kafka_error_destroy(refusal);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    return code;
}

int retryd_produce(rd_kafka_t *producer, const retryd_record *record, void *message_opaque,
                   retryd_error *error)
{
    struct retryd_wrapper wrapper;
    if (retryd_wrapper_make(&wrapper, record, false, retryd_clock_ms(CLOCK_REALTIME), error) != 0)
        return -1;
    rd_kafka_resp_err_t code = retryd_wrapper_produce(&wrapper, producer, message_opaque);
    if (code)
        retryd_error_set(error, "publish to %s: %s", wrapper.topic, rd_kafka_err2str(code));
    retryd_wrapper_clear(&wrapper);
    return code ? -1 : 0;
}
