#include "wire/filter.h"

#include "base/clock.h"
#include "wire/value_text.h"

#define LISTED "base64:"

static int parse_reason(const char *text, int64_t *reason, struct error *err)
{
    g_autofree char *name = g_strdelimit(g_strstrip(g_strdup(text)), " -", '_');
    for (*reason = 0; *reason < DEAD_REASON_COUNT; ++*reason) {
        if (g_ascii_strcasecmp(name, dead_reason_name((uint32_t)*reason)) == 0)
            return 0;
    }
    return FAIL(err, "use EXHAUSTED, NOT_RETRYABLE, MALFORMED, REFUSED or UNDELIVERABLE");
}

static int parse_cause(const char *text, int64_t *cause, struct error *err)
{
    if (!g_ascii_string_to_signed(text, 16, 1, INT64_MAX, cause, NULL))
        return FAIL(err, "use the id of a group of dead letters, which is hexadecimal");
    return 0;
}

static int parse_moment(const char *text, int64_t now_ms, int64_t *at_ms, struct error *err)
{
    int64_t ago_ms = 0;
    if (units_parse_time(text, at_ms, err) == 0)
        return 0;
    /* Zero would mean now as a duration, and 1970 as a time. */
    if (!text[strspn(text, "0123456789. ")] || strchr(text, ':')) {
        error_wrap(err, "use a time, or how long ago, such as 2h");
        return -1;
    }
    if (units_parse_duration(text, &ago_ms, err) != 0)
        return FAIL(err, "use a time such as 2030-01-31T09:00:00Z, epoch milliseconds, or how long "
                         "ago, such as 2h");
    *at_ms = now_ms - ago_ms;
    return 0;
}

static int parse_member(struct filter *filter, const char *name, const json_t *json, int64_t now_ms,
                        struct error *err)
{
    struct slice text = json_slice(json);
    if (!text.data || text.size > FILTER_TEXT_MAX)
        return FAIL(err, "must be a string of at most %d bytes", FILTER_TEXT_MAX);
    if (g_str_equal(name, "request_id"))
        text = slice_unquote(text);
    if (text.size == 0 && !g_str_equal(name, "group") && !g_str_equal(name, "key"))
        return FAIL(err, "is empty; leave it out to match everything");

    const struct {
        const char *name;
        struct slice *field;
    } texts[] = {
        { "id", &filter->id },
        { "key", &filter->key },
        { "request_id", &filter->request_id },
        { "topic", &filter->topic },
        { "group", &filter->group },
        { "error", &filter->error },
        { "text", &filter->text },
        { "ref", &filter->ref },
        { SCOPE_TOPICS, &filter->scope.topics },
        { SCOPE_GROUPS, &filter->scope.groups },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (g_str_equal(name, texts[i].name)) {
            *texts[i].field = text;
            return 0;
        }
    }
    if (g_str_equal(name, "reason"))
        return parse_reason(text.data, &filter->reason, err);
    if (g_str_equal(name, "cause"))
        return parse_cause(text.data, &filter->cause, err);
    if (g_str_equal(name, "since"))
        return parse_moment(text.data, now_ms, &filter->since_ms, err);
    if (g_str_equal(name, "until"))
        return parse_moment(text.data, now_ms, &filter->until_ms, err);
    return FAIL(err, "is not a filter; there are id, ref, topic, group, reason, cause, error, key, "
                     "request_id, text, since and until");
}

int filter_parse(struct filter *filter, json_t *object, int64_t now_ms, struct error *err)
{
    *filter = (struct filter){ .reason = -1, .until_ms = NEVER };
    if (!json_is_object(object))
        return FAIL(err, "the filter must be an object");

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value) {
        if (parse_member(filter, name, value, now_ms, err) != 0) {
            error_wrap(err, "%.60s", name);
            return -1;
        }
    }
    return 0;
}

int filter_check_selection(const json_t *body, struct error *err)
{
    bool wants_all = json_is_true(json_object_get(body, "all"));
    if (wants_all == (json_object_size(json_object_get(body, "filter")) > 0))
        return FAIL(err, "give either a filter with at least one condition, or \"all\": true");
    return 0;
}

int filter_parse_selection(struct filter *filter, json_t *body, int64_t now_ms, struct error *err)
{
    json_t *object = json_object_get(body, "filter");
    json_auto_t *empty = json_object();
    if (filter_check_selection(body, err) != 0)
        return -1;
    return filter_parse(filter, json_object_size(object) > 0 ? object : empty, now_ms, err);
}

uint32_t filter_crc32(const json_t *object)
{
    g_autofree char *text =
        json_object_size(object) > 0 ? json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    return slice_crc32(0, slice_of(text));
}

bool filter_needs_wrapper(const struct filter *filter)
{
    return filter->key.data || filter->request_id.data || filter->text.data;
}

struct slice filter_key_bytes(const struct filter *filter)
{
    bool is_listed =
        filter->key.size > strlen(LISTED) && memcmp(filter->key.data, LISTED, strlen(LISTED)) == 0;
    return is_listed ? NO_SLICE : filter->key;
}

bool filter_accepts_key(const struct filter *filter, struct slice key)
{
    if (!filter->key.data || !key.data)
        return !filter->key.data;
    if (filter_key_bytes(filter).data || key.size > filter->key.size || slice_is_text(key))
        return slice_equal(filter->key, key);
    g_autofree char *digits = g_base64_encode((const guchar *)key.data, key.size);
    g_autofree char *listed = g_strconcat(LISTED, digits, NULL);
    return slice_is(filter->key, listed);
}

bool filter_accepts_wrapper(const struct filter *filter, const struct wrapper *wrapper)
{
    return filter_accepts(filter->id, wrapper->id) &&
           filter_accepts(filter->request_id, slice_unquote(wrapper->request_id)) &&
           filter_accepts_key(filter, wrapper->original.key) &&
           value_has_text(wrapper->original.value, filter->text);
}
