/* Holding a target, and letting it go. */
#include "cluster/decisions.h"
#include "http/api.h"
#include "http/view.h"
#include "retry/targets.h"
#include "store/decision_rows.h"

static void list_pauses(struct request *request)
{
    if (api_allow_nothing(request) != 0 || api_need_decisions(request) != 0)
        return;
    json_auto_t *pauses = view_pauses(request->instance->db);
    if (api_check_store(request) == 0)
        request_reply(request, MHD_HTTP_OK, json_pack("{s:O}", "items", pauses));
}

static bool is_pause(const struct request *request)
{
    return g_str_equal(request->route->method, "PUT");
}

static void on_decided(void *context, const char *problem)
{
    struct request *request = context;
    if (problem) {
        api_fail_decision(request, problem);
        return;
    }
    api_log_action(request, is_pause(request) ? "pause" : "resume",
                   json_pack("{s:s}", "topic", request->argument));
    request_reply(request, MHD_HTTP_OK,
                  json_pack("{s:s, s:b}", "topic", request->argument, "paused", is_pause(request)));
}

/* A topic that has been paused may always be resumed, whatever the configuration now says. */
static int check_topic(struct request *request)
{
    struct instance *instance = request->instance;
    json_auto_t *pauses = decision_rows_list(instance->db, DECISION_PAUSE, TARGETS_MAX);
    struct error err;
    if (api_check_store(request) != 0)
        return -1;
    if (json_object_get(pauses, request->argument))
        return 0;
    if (config_check_target(instance->config, slice_of(request->argument), &err) != 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    if (is_pause(request) && json_object_size(pauses) == TARGETS_MAX)
        return request_fail(request, MHD_HTTP_CONFLICT, "%d targets are paused; resume one first",
                            TARGETS_MAX);
    return 0;
}

static void decide(struct request *request)
{
    if (api_allow_nothing(request) != 0 || api_need_broker(request) != 0 ||
        check_topic(request) != 0)
        return;
    json_t *value = is_pause(request) ? decision_new("paused", request->who,
                                                     instance_now_ms(request->instance), NULL)
                                      : NULL;
    decisions_make(request->instance->decisions, DECISION_PAUSE, request->argument, value,
                   on_decided, request);
}

const struct route pause_routes[] = {
    { "GET", API "/pauses", ROLE_READ, list_pauses },
    { "PUT", API "/pauses/*", ROLE_ADMIN, decide },
    { "DELETE", API "/pauses/*", ROLE_ADMIN, decide },
    { NULL },
};
