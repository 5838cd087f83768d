/* The daemon writes the same bytes as the clients expect: clients/vectors.json, case by case. */
#include "base/json.h"
#include "expect.h"
#include "wire/arrival.h"
#include "wire/outgoing.h"

static void assert_member(struct slice actual, const json_t *object, const char *name)
{
    json_auto_t *encoded = json_base64(actual);
    if (!json_equal(encoded, json_object_get(object, name)))
        fail_msg("the %s differs: %s", name, json_string_value(encoded));
}

/* `wanted` has the topic and the headers. */
static void assert_addressed(const struct record *record, const json_t *wanted)
{
    const json_t *headers = json_object_get(wanted, "headers");
    assert_text(record->topic, json_string_value(json_object_get(wanted, "topic")));
    assert_int_equal(record->header_count, json_array_size(headers));
    for (size_t i = 0; i < record->header_count; i++) {
        struct slice name = { slice_data(record->headers[i].name), record->headers[i].name.size };
        assert_member(name, json_array_get(headers, i), "name");
        assert_member(record->headers[i].value, json_array_get(headers, i), "value");
    }
}

static void check_redelivery(const json_t *vector, struct slice bytes, struct outgoing *out)
{
    /* The daemon looks for a request id only where the client has set none. */
    struct config *config = expect_config(MINIMAL_INI);
    const struct record record = { slice_of("retry-act-00h01m"), 0, 0, 1000, .value = bytes };
    struct arrival arrival;
    arrival_init(&arrival);
    arrival_read(&arrival, &record, config, NULL, 0, 1000);
    assert_false(arrival.is_dead);
    assert_same_bytes(arrival.bytes, bytes);

    outgoing_redelivery(out, &arrival.wrapper,
                        json_integer_value(json_object_get(vector, "now_ms")));
    assert_member(out->record.key, json_object_get(vector, "record"), "key");
    assert_member(out->record.value, json_object_get(vector, "record"), "value");
    const json_t *redelivery = json_object_get(vector, "redelivery");
    if (redelivery)
        assert_addressed(&out->record, redelivery);
    assert_in_range(record_header_text(&out->record, "retryd-state").size, 1, 8191);
    arrival_clear(&arrival);
    config_free(config);
}

static void check_vector(void **state)
{
    const json_t *vector = *state, *publish = json_object_get(vector, "publish");
    g_autoptr(GString) bytes = slice_from_base64(json_slice(json_object_get(publish, "wrapper")));
    struct error err;
    struct wrapper wrapper;
    assert_int_equal(wrapper_decode(&wrapper, slice_of_string(bytes), &err), 0);

    struct outgoing out;
    outgoing_init(&out);
    outgoing_dead_letter(&out, &wrapper, json_string_value(json_object_get(publish, "topic")));
    assert_member(out.record.value, publish, "wrapper");
    assert_member(out.record.key, publish, "key");
    if (wrapper.dead_reason != DEAD_UNSPECIFIED)
        assert_addressed(&out.record, publish);
    else
        check_redelivery(vector, slice_of_string(bytes), &out);
    outgoing_clear(&out);
    wrapper_clear(&wrapper);
}

int main(void)
{
    json_auto_t *file = json_load_file("clients/vectors.json", 0, NULL);
    g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(struct CMUnitTest));
    size_t i = 0;
    json_t *vector = NULL;
    json_array_foreach (json_object_get(file, "cases"), i, vector) {
        const struct CMUnitTest test = { json_string_value(json_object_get(vector, "name")),
                                         check_vector, .initial_state = vector };
        if (json_object_get(vector, "publish"))
            g_array_append_val(tests, test);
    }
    if (tests->len == 0)
        g_error("no vectors found; run this from the top of the repository");
    return _cmocka_run_group_tests("vectors", (struct CMUnitTest *)(void *)tests->data, tests->len,
                                   NULL, NULL);
}
