/* Writes numbered records. In the plain form and at full speed, this is the bare producer. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "tool.h"
#include "wire/wrapper.h"

enum { TIMEOUT_MS = 120000, POLL_EVERY = 256 };

/* What a client library sends after a record's first failure under the tiered policy. */
static struct slice wrap(const struct record *original, int64_t delay_ms)
{
    static struct wrapper wrapper = {
        .attempt = 1,
        .payload_crc32 = ABSENT,
        .failure_count = 1,
        .remaining = { .count = 3, .ms = { 5 * MINUTE_MS, 30 * MINUTE_MS, HOUR_MS } },
    };
    static char id[WRAPPER_ID_MAX];
    static GString *bytes;
    if (!bytes)
        bytes = g_string_new(NULL);

    snprintf(id, sizeof id, "%.*s:%" PRId64 ":%" PRId64 ":%" PRId64 ":billing",
             SLICE_ARGS(original->topic), original->partition, original->offset,
             original->timestamp_ms);
    wrapper.original = *original;
    wrapper.id = slice_of(id);
    wrapper.group = slice_of("billing");
    wrapper.delay_ms = (uint64_t)delay_ms;
    wrapper.failures[0] =
        (struct failure){ original->timestamp_ms, slice_of("java.net.ConnectException"),
                          slice_of("Connection refused") };
    wrapper_encode(&wrapper, bytes);
    return slice_of_string(bytes);
}

/* What makes Spring Kafka hold a record on its retry topic until it is due. */
static rd_kafka_headers_t *spring_headers(int64_t due_ms)
{
    int64_t due = GINT64_TO_BE(due_ms);
    int32_t attempts = GINT32_TO_BE(2);
    rd_kafka_headers_t *headers = rd_kafka_headers_new(2);
    rd_kafka_header_add(headers, "retry_topic-backoff-timestamp", -1, &due, sizeof due);
    rd_kafka_header_add(headers, "retry_topic-attempts", -1, &attempts, sizeof attempts);
    return headers;
}

static void send_record(rd_kafka_t *producer, rd_kafka_topic_t *topic, const struct record *record,
                        rd_kafka_headers_t *headers)
{
    rd_kafka_resp_err_t code = 0;
    while ((code = rd_kafka_producev(
                producer, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION((int32_t)record->partition),
                RD_KAFKA_V_KEY(record->key.data, record->key.size),
                RD_KAFKA_V_VALUE((void *)record->value.data, record->value.size),
                RD_KAFKA_V_TIMESTAMP(record->timestamp_ms), RD_KAFKA_V_HEADERS(headers),
                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END))) {
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            die("produce", rd_kafka_err2str(code));
        rd_kafka_poll(producer, 10);
    }
}

/* Connects beforehand, so that only producing is timed. */
static rd_kafka_topic_t *open_topic(rd_kafka_t *producer, const char *name)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, name, NULL);
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(producer, 0, topic, &metadata, TIMEOUT_MS);
    if (code)
        die(name, rd_kafka_err2str(code));
    rd_kafka_metadata_destroy(metadata);
    return topic;
}

/* Which of the delays a record takes. It follows neither the partition nor a short cycle. */
static int64_t delay_class(int64_t number, int64_t delays)
{
    uint64_t mixed = (uint64_t)number * UINT64_C(0x9e3779b97f4a7c15);
    return (int64_t)(((mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % delays;
}

void load(const struct work *work)
{
    bool is_wrapper = g_str_equal(work->form, "wrapper");
    bool is_spring = g_str_equal(work->form, "spring");
    if (is_wrapper ? !work->target : !is_spring && !g_str_equal(work->form, "plain"))
        die("usage", "--form is plain, spring, or wrapper with a --target");
    rd_kafka_t *producer = open_producer(work);
    rd_kafka_topic_t *topic = open_topic(producer, work->topic);
    static char value[VALUE_MAX], key[KEY_MAX];
    sample_value(value, (size_t)work->size, (struct stamp){ 0 }); /* Makes the noise. */

    int64_t start_us = g_get_monotonic_time(), start_ms = g_get_real_time() / 1000, bytes = 0;
    for (int64_t i = 0; i < work->count; i++) {
        while (work->rate > 0 && (double)i > seconds_since(start_us) * (double)work->rate)
            g_usleep(1000);
        int64_t number = work->first + i,
                now_ms = work->due_ms ? start_ms : g_get_real_time() / 1000;
        int64_t delay_ms = (work->due_ms ? MAX(work->due_ms - now_ms, 0) : work->delay_ms) +
                           delay_class(number, work->delays);
        sample_value(value, (size_t)work->size, (struct stamp){ number, now_ms + delay_ms });
        struct record record = {
            .topic = slice_of(work->target),
            .partition = number % work->partitions,
            .offset = number / work->partitions,
            .timestamp_ms = now_ms,
            .key = { key, sample_key(key, number) },
            .value = { value, (size_t)work->size },
        };
        if (is_wrapper)
            record.value = wrap(&record, delay_ms);
        bytes += (int64_t)record.value.size;
        send_record(producer, topic, &record, is_spring ? spring_headers(now_ms + delay_ms) : NULL);
        if (i % POLL_EVERY == 0)
            rd_kafka_poll(producer, 0);
    }
    if (rd_kafka_flush(producer, TIMEOUT_MS))
        die("produce", "the broker has not acknowledged everything");
    printf("{\"seconds\": %f, \"value_bytes\": %" PRId64 "}\n", seconds_since(start_us),
           bytes / work->count);
}
