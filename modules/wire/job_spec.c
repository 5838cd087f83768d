#include "wire/job_spec.h"

int job_spec_parse(struct job_spec *spec, json_t *body, const struct config *config, int64_t now_ms,
                   struct error *err)
{
    *spec = (struct job_spec){ 0 };
    static const struct json_member members[] = {
        { "action", JSON_STRING },    { "filter", JSON_OBJECT },
        { "all", JSON_TRUE },         { "target", JSON_STRING },
        { "rate", JSON_STRING },      { "dry_run", JSON_TRUE },
        { "snapshot", JSON_INTEGER }, { NULL },
    };
    if (json_check_members(body, members, err) != 0)
        return -1;

    struct slice action = json_slice(json_object_get(body, "action"));
    spec->is_replay = slice_is(action, "replay");
    if (!spec->is_replay && !slice_is(action, "discard"))
        return FAIL(err, "action must be \"replay\" or \"discard\"");

    struct slice target = json_slice(json_object_get(body, "target"));
    if (target.data && !spec->is_replay)
        return FAIL(err, "target goes only with a replay");
    if (target.data && config_check_target(config, target, err) != 0)
        return -1;
    spec->target = target.data;

    const char *rate = json_string_value(json_object_get(body, "rate"));
    if (rate && units_parse_rate(rate, &spec->rate_per_s, err) != 0) {
        error_wrap(err, "rate");
        return -1;
    }

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(body, "filter"), name, value) {
        if (slice_contains(json_slice(value), (struct slice){ "", 1 }))
            return FAIL(err, "%.60s has a NUL byte; give such a key as base64:...", name);
    }

    spec->is_dry_run = json_is_true(json_object_get(body, "dry_run"));
    return filter_parse_selection(&spec->filter, body, now_ms, err);
}
