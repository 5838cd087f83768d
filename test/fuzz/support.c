#include "base/clock.h"
#include "fuzz.h"
#include "wire/outgoing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct slice){ (const char *)data, size });
    return 0;
}

struct slice take_line(struct slice *input)
{
    const char *end = memchr(input->data, '\n', input->size);
    struct slice line = { input->data, end ? (size_t)(end - input->data) : input->size };
    size_t taken = line.size + (end != NULL);
    *input = (struct slice){ input->data + taken, input->size - taken };
    return line;
}

struct record record_of(struct slice input, GArray *headers)
{
    for (struct slice line; (line = take_line(&input)).size > 0;) {
        const char *equals = memchr(line.data, '=', line.size);
        struct header header = { .name = line };
        if (equals) {
            header.name.size = (size_t)(equals - line.data);
            header.value = (struct slice){ equals + 1, line.size - header.name.size - 1 };
        }
        g_array_append_val(headers, header);
    }
    return (struct record){
        .topic = slice_of("retry-act-00h01m"),
        .offset = 7,
        .timestamp_ms = input.size % 5 == 4 ? ABSENT : NOW_MS - 1000 + 700 * (input.size % 5 > 2),
        .key = slice_of("key"),
        .value = input,
        .headers = (struct header *)(void *)headers->data,
        .header_count = headers->len,
    };
}

bool is_identical(struct slice a, struct slice b)
{
    return slice_equal(a, b) && !a.data == !b.data;
}

void check_same_payload(const struct record *a, const struct record *b)
{
    INVARIANT(is_identical(a->key, b->key) && is_identical(a->value, b->value));
    INVARIANT(a->header_count == b->header_count);
    for (size_t i = 0; i < a->header_count; i++)
        INVARIANT(slice_equal(a->headers[i].name, b->headers[i].name) &&
                  is_identical(a->headers[i].value, b->headers[i].value));
}

const struct config *the_config(void)
{
    static struct config *config;
    char *environment[] = { "RETRYD_KAFKA_BOOTSTRAP_SERVERS=unused", "RETRYD_ADOPT_A_TOPICS=dlt",
                            "RETRYD_ADOPT_A_DELAYS=1s, 2s", NULL };
    if (!config)
        config = config_load(NULL, environment, &(struct error){ "" });
    INVARIANT(config);
    return config;
}

/* Forwarded as a consumer without a library does, a redelivery goes on with its policy. */
static void check_next_failure(const struct wrapper *wrapper, struct arrival *next)
{
    struct outgoing out;
    outgoing_init(&out);
    outgoing_redelivery(&out, wrapper, NOW_MS);
    g_array_append_vals(out.headers,
                        &(struct header){ slice_of("retryd-target"), wrapper_target(wrapper) }, 1);
    out.record.headers = (struct header *)(void *)out.headers->data;
    out.record.header_count = out.headers->len;
    arrival_read(next, &out.record, the_config(), NULL, 0, NOW_MS);

    INVARIANT(next->wrapper.dead_reason != DEAD_MALFORMED);
    INVARIANT(is_identical(next->wrapper.original.value, wrapper->original.value));
    if (wrapper->attempt > 0 && wrapper->remaining.count == 0) {
        INVARIANT(next->wrapper.dead_reason == DEAD_EXHAUSTED);
    } else if (wrapper->attempt > 0) {
        INVARIANT(slice_equal(next->wrapper.id, wrapper->id));
        INVARIANT(next->wrapper.delay_ms == wrapper->remaining.ms[0]);
        INVARIANT(next->wrapper.remaining.count == wrapper->remaining.count - 1);
    }
    outgoing_clear(&out);
}

void check_arrival(const struct record *record, bool is_adopted)
{
    const struct config *config = the_config();
    struct arrival arrival;
    struct error err;
    arrival_init(&arrival);
    arrival_read(&arrival, record, config, is_adopted ? config->adoptions->pdata[0] : NULL, 0,
                 NOW_MS);

    /* What is stored can be read again, and holds the payload. */
    g_autoptr(GString) bytes = g_string_new_len(arrival.bytes.data, (gssize)arrival.bytes.size);
    struct wrapper stored;
    INVARIANT(wrapper_decode(&stored, slice_of_string(bytes), &err) == 0);
    INVARIANT(arrival.is_dead == (stored.dead_reason != DEAD_UNSPECIFIED));
    bool is_malformed = stored.dead_reason == DEAD_MALFORMED;
    if (is_malformed || is_adopted || record_last_header(record, "retryd-target"))
        INVARIANT(is_identical(stored.original.key, record->key) &&
                  is_identical(stored.original.value, record->value));
    INVARIANT(!is_malformed || stored.original.header_count == record->header_count);

    if (!arrival.is_dead) {
        int64_t from_ms = record->timestamp_ms == ABSENT ? NOW_MS : record->timestamp_ms;
        INVARIANT(arrival.due_ms >= clock_add(MIN(from_ms, NOW_MS), stored.delay_ms));
        INVARIANT(arrival.due_ms <= NOW_MS + config->max_delay_ms);
        INVARIANT(config_check_target(config, wrapper_target(&stored), &err) == 0);
        check_next_failure(&stored, &arrival);
    }
    wrapper_clear(&stored);
    arrival_clear(&arrival);
}
