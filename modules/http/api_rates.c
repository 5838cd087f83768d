/* Setting a topic's rate for all instances together, and lifting it. */
#include "http/api.h"

static void list_rates(struct request *request)
{
    if (api_allow_nothing(request) == 0 && api_need_all_read(request) == 0)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:o}", "items", query_rates(request->node)));
}

static void on_decided(void *context, const char *problem)
{
    struct request *request = context;
    if (problem) {
        api_fail_decision(request, problem);
        return;
    }
    json_t *state = query_rate(request->node, request->argument);
    api_log_action(request, "rate", json_copy(state));
    request_reply(request, MHD_HTTP_OK, state);
}

static int read_rate(struct request *request, double *per_second, struct error *err)
{
    static const struct json_member members[] = { { "rate", JSON_STRING }, { NULL } };
    const char *rate = json_string_value(json_object_get(request->body, "rate"));
    if (json_check_members(request->body, members, err) != 0 ||
        config_check_name(request->instance->config, slice_of(request->argument), err) != 0)
        return -1;
    return rate ? units_parse_rate(rate, per_second, err)
                : FAIL(err, "give a rate, such as 500/s or 20/m");
}

static void set_rate(struct request *request)
{
    double per_second = 0;
    struct error err;
    if (api_allow_parameters(request, NULL) != 0 || api_need_broker(request) != 0)
        return;
    if (read_rate(request, &per_second, &err) != 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    else if (!query_has_room_for_rate(request->node, request->argument))
        request_fail(request, MHD_HTTP_CONFLICT, "%d topics have a rate; lift one first",
                     RATES_MAX);
    else
        query_set_rate(request->node, request->argument, per_second, request->who, on_decided,
                       request);
}

static void lift_rate(struct request *request)
{
    if (api_allow_nothing(request) != 0 || api_need_broker(request) != 0)
        return;
    if (is_topic_name(slice_of(request->argument)))
        query_set_rate(request->node, request->argument, 0, request->who, on_decided, request);
    else
        request_fail(request, MHD_HTTP_BAD_REQUEST, "that is not a topic's name");
}

const struct endpoint rate_routes[] = {
    { "GET", API "/rates", ROLE_READ, list_rates },
    { "PUT", API "/rates/*", ROLE_ADMIN, set_rate },
    { "DELETE", API "/rates/*", ROLE_ADMIN, lift_rate },
    { NULL },
};
