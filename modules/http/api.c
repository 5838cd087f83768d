#include "http/api.h"

#include <inttypes.h>

#include "base/log.h"
#include "http/decoded.h"

int api_allow_parameters(struct request *request, const char *const *names)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (request->query, name, value) {
        if (scope_is_member(name) || (names && g_strv_contains(names, name)))
            continue;
        g_autofree char *list = names ? g_strjoinv(", ", (char **)names) : g_strdup("none");
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "%.60s is not a parameter of this route; it takes %s", name, list);
    }
    return 0;
}

int api_allow_only(struct request *request, const char *const *names)
{
    if (json_object_size(request->body) > 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "this route takes no body");
    return api_allow_parameters(request, names);
}

int api_allow_nothing(struct request *request)
{
    return api_allow_only(request, NULL);
}

int api_take_limit(struct request *request, int64_t *limit)
{
    const char *text = json_string_value(json_object_get(request->query, "limit"));
    *limit = PAGE_DEFAULT;
    if (text && !g_ascii_string_to_signed(text, 10, 1, PAGE_MAX, limit, NULL))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "limit must be a number from 1 to %d",
                            PAGE_MAX);
    json_object_del(request->query, "limit");
    return 0;
}

int api_take_cursor(struct request *request, int64_t *numbers, guint count)
{
    const char *text = json_string_value(json_object_get(request->query, "cursor"));
    if (!text)
        return 0;
    g_auto(GStrv) parts = g_strsplit(text, ".", (int)count);
    bool is_valid = g_strv_length(parts) == count;
    for (guint i = 0; is_valid && i < count; i++)
        is_valid =
            g_ascii_string_to_signed(parts[i], 10, -INT64_MAX / 2, INT64_MAX, &numbers[i], NULL);
    if (!is_valid)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "cursor must be the next_cursor of the page before");
    json_object_del(request->query, "cursor");
    return 0;
}

json_t *api_cursor(const int64_t *numbers, guint count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append_printf(text, "%s%" PRId64, i > 0 ? "." : "", numbers[i]);
    return json_string(text->str);
}

int api_read_filter(struct request *request, struct filter *filter)
{
    struct error err;
    if (filter_parse(filter, request->query, instance_now_ms(request->instance), &err) != 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    return 0;
}

int api_need_decisions(struct request *request)
{
    if (query_has_decisions(request->node))
        return 0;
    return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "retryd is not ready: %s; try again",
                        node_unready_reason(request->node));
}

int api_need_all_read(struct request *request)
{
    if (request->lack)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s; try again", request->lack);
    return api_need_decisions(request);
}

int api_need_broker(struct request *request)
{
    if (query_broker_is_away(request->node))
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the broker does not answer, so nothing was changed; try again");
    return api_need_decisions(request);
}

int api_check_store(struct request *request)
{
    struct error err;
    if (query_check_store(request->node, &err) == 0)
        return 0;
    return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err.text);
}

int api_take_switch(struct request *request, const char *name, bool *is_on)
{
    const char *text = json_string_value(json_object_get(request->query, name));
    *is_on = text && g_ascii_strcasecmp(text, "true") == 0;
    if (text && !*is_on && g_ascii_strcasecmp(text, "false") != 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "%s must be true or false", name);
    json_object_del(request->query, name);
    return 0;
}

void api_continue_query(struct request *request, const struct dead_query *query,
                        void (*step)(struct request *request))
{
    struct dead_hindrance hindrance = dead_query_hindrance(query);
    if (hindrance.problem && hindrance.guessed == 0)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "cannot tell which dead letters have this text: %s", hindrance.problem);
    else
        (hindrance.is_waiting ? request_rest : request_step)(request, step);
}

void api_count_waiting(struct request *request, enum count_depth depth,
                       void (*step)(struct request *request))
{
    query_count(request->node,
                request_keep(request, sizeof(struct waiting_count), waiting_count_clear), depth);
    request_step(request, step);
}

void api_reply_merged(void *request, const struct fleet_result *result)
{
    json_object_update_new(
        result->merged,
        json_pack("{s:O, s:O, s:o?}", "partitions", result->partitions, "missing", result->missing,
                  "incomplete", result->problem ? json_text(slice_of(result->problem)) : NULL));
    decoded_reply(request, json_incref(result->merged));
}

void api_fail_decision(struct request *request, const char *problem)
{
    request_fail(
        request, MHD_HTTP_SERVICE_UNAVAILABLE,
        "the change was not confirmed on %s: %s; look whether it took effect, and try again",
        request->instance->config->state_topic, problem);
}

void api_log_action(const struct request *request, const char *action, json_t *fields)
{
    json_object_update_new(fields, json_pack("{s:s, s:s}", "action", action, "by", request->who));
    log_write(LOG_LEVEL_INFO, fields, "operator action");
}
