/* The dependencies that records wait for. */
#include "http/api.h"

/* Moves the dependency out of what is then a filter. Returns NULL, having answered, if it is none.
 */
static json_t *question_of(struct request *request, json_t *given)
{
    json_auto_t *filter = json_copy(given);
    json_object_del(filter, "dependency");
    struct error err;
    if (filter_parse(&(struct filter){ 0 }, filter, 0, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return NULL;
    }
    return json_pack("{s:O, s:O*}", "filter", filter, "dependency",
                     json_object_get(given, "dependency"));
}

static void list_outages(struct request *request)
{
    static const char *const names[] = { "topic", "group", "dependency", "limit", NULL };
    int64_t limit = 0;
    json_t *question = api_allow_only(request, names) == 0 && api_take_limit(request, &limit) == 0
                           ? question_of(request, request->query)
                           : NULL;
    if (!question)
        return;
    json_object_set_new(question, "limit", json_integer(limit));
    fleet_ask(request->node->fleet, &outages_question, question, api_reply_merged, request);
}

static void on_probed(void *context, const struct fleet_result *result)
{
    struct request *request = context;
    api_log_action(request, "probe",
                   json_pack("{s:O}", "probes", json_object_get(result->merged, "probes")));
    if (result->problem)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "not every instance has probed, because %s; try again", result->problem);
    else
        api_reply_merged(request, result);
}

static void probe(struct request *request)
{
    static const struct json_member members[] = { { "group", JSON_STRING },
                                                  { "dependency", JSON_STRING },
                                                  { NULL } };
    struct error err;
    if (api_allow_parameters(request, NULL) != 0 || api_need_broker(request) != 0)
        return;
    if (json_check_members(request->body, members, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    json_object_update(request->body, request->query); /* That has only the token's scope. */
    json_t *question = question_of(request, request->body);
    if (question)
        fleet_ask(request->node->fleet, &probe_question, question, on_probed, request);
}

const struct endpoint outage_routes[] = {
    { "GET", API "/outages", ROLE_READ, list_outages },
    { "POST", API "/outages/probe", ROLE_ADMIN, probe },
    { NULL },
};
