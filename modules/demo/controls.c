#include "demo/controls.h"

#include "demo/accounts.h"
#include "demo/orders.h"
#include "demo/story.h"
#include "demo/traffic.h"

/* A route has no context of its own. */
static struct demo *controlled;

static json_t *show_cost(const struct demo *demo, enum department group)
{
    return json_pack("{s:s, s:b, s:I, s:I}", "group", demo->groups[group], "says_unavailable",
                     group == GROUP_SHIPPING, "failed_calls",
                     (json_int_t)demo->costs[group].failed_calls, "dead_letters",
                     (json_int_t)demo->costs[group].dead_letters);
}

static void show(struct request *request)
{
    const struct demo *demo = controlled;
    request_reply(
        request, MHD_HTTP_OK,
        json_pack("{s:i, s:i, s:b, s:s, s:i, s:I, s:I, s:I, s:[o, o], s:o}", "failure_percent",
                  demo->trouble.failure_percent, "traffic_per_s", demo->traffic_per_s,
                  "database_down", demo->trouble.is_database_down, "policy", demo->policy->name,
                  "time_factor", demo->policy->time_factor, "produced", (json_int_t)demo->produced,
                  "succeeded", (json_int_t)demo->succeeded, "failed", (json_int_t)demo->failed,
                  "outage", show_cost(demo, GROUP_BILLING), show_cost(demo, GROUP_SHIPPING),
                  "account", accounts_show(demo->accounts)));
}

static int read_number(const json_t *body, const char *name, int max, int *value, struct error *err)
{
    const json_t *given = json_object_get(body, name);
    if (!given)
        return 0;
    if (json_integer_value(given) < 0 || json_integer_value(given) > max)
        return FAIL(err, "%s must be between 0 and %d", name, max);
    *value = (int)json_integer_value(given);
    return 0;
}

/* Changes all that the body names, or nothing. */
static int apply(struct demo *demo, json_t *body, struct error *err)
{
    static const struct json_member members[] = {
        { "failure_percent", JSON_INTEGER },
        { "traffic_per_s", JSON_INTEGER },
        { "database_down", JSON_TRUE },
        { "policy", JSON_STRING },
        { NULL },
    };
    struct trouble trouble = demo->trouble;
    int traffic_per_s = demo->traffic_per_s;
    if (json_check_members(body, members, err) != 0 ||
        read_number(body, "failure_percent", 100, &trouble.failure_percent, err) != 0 ||
        read_number(body, "traffic_per_s", TRAFFIC_MAX_PER_S, &traffic_per_s, err) != 0)
        return -1;

    const json_t *name = json_object_get(body, "policy");
    const struct policy *policy = name ? policy_find(json_string_value(name)) : demo->policy;
    if (!policy)
        return FAIL(err, "policy must be \"tiered\" or \"exponential\"");
    if (policy != demo->policy && orders_set_policy(demo, policy, err) != 0)
        return -1;

    const json_t *is_down = json_object_get(body, "database_down");
    if (is_down)
        trouble.is_database_down = json_is_true(is_down);
    if (trouble.is_database_down && !demo->trouble.is_database_down)
        memset(demo->costs, 0, sizeof demo->costs);
    demo->trouble = trouble;
    demo->traffic_per_s = traffic_per_s;
    return 0;
}

static void change(struct request *request)
{
    struct error err;
    if (apply(controlled, request->body, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    story_tell_controls(controlled->story);
    show(request);
}

const struct endpoint *controls_routes(struct demo *demo)
{
    static const struct endpoint routes[] = {
        { "GET", "/api/v1/demo", ROLE_READ, show },
        { "PATCH", "/api/v1/demo", ROLE_ADMIN, change },
        { NULL },
    };
    controlled = demo;
    return routes;
}
