/* The JSON that the API takes, read as a filter, as a job's selection and as an edit. */
#include "fuzz.h"
#include "wire/edit.h"
#include "wire/filter.h"

static void check_filter(json_t *json, const struct wrapper *wrapper)
{
    struct filter filter;
    struct error err = { "" };
    if (filter_parse(&filter, json, NOW_MS, &err) != 0) {
        INVARIANT(*err.text);
        return;
    }
    INVARIANT(filter.reason >= -1 && filter.reason < DEAD_REASON_COUNT && filter.cause >= 0);
    INVARIANT(filter.text.size <= FILTER_TEXT_MAX);
    bool is_accepted = filter_accepts_wrapper(&filter, wrapper);
    INVARIANT(is_accepted || filter.id.data || filter_needs_wrapper(&filter));
}

/* Only a request that says so selects everything. */
static void check_selection(json_t *json)
{
    struct filter filter;
    struct error err = { "" };
    if (filter_parse_selection(&filter, json, NOW_MS, &err) != 0)
        INVARIANT(*err.text);
    else
        INVARIANT(json_is_true(json_object_get(json, "all")) ||
                  json_object_size(json_object_get(json, "filter")) > 0);
}

/* An edit changes only what it names, and every other instance reads the same from the decision. */
static void check_edit(json_t *json, struct wrapper *wrapper)
{
    const struct slice value = wrapper->original.value;
    struct error err = { "" };
    if (edit_set(wrapper, json, the_config(), &err) != 0 ||
        edit_check_size(wrapper, the_config(), &err) != 0) {
        INVARIANT(*err.text);
        return;
    }
    INVARIANT(json_object_get(json, "value") || is_identical(wrapper->original.value, value));

    struct wrapper loaded;
    json_auto_t *decision = json_object();
    edit_save(decision, wrapper);
    INVARIANT(edit_load(&loaded, decision, &err) == 0);
    check_same_payload(&wrapper->original, &loaded.original);
    INVARIANT(slice_equal(wrapper_target(wrapper), wrapper_target(&loaded)));
    wrapper_clear(&loaded);
}

void fuzz(struct slice input)
{
    json_auto_t *json = json_loadb(input.data, input.size, JSON_ALLOW_NUL, NULL);
    if (!json)
        return;
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.id = slice_of("id");
    wrapper.original.topic = slice_of("orders");
    wrapper.original.value = slice_of("value");
    check_filter(json, &wrapper);
    check_selection(json);
    check_edit(json, &wrapper);
    wrapper_clear(&wrapper);
}
