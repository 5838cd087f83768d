/* The members of the consumer group. */
#include "http/api.h"
#include "http/view.h"
#include "io/admin.h"

static json_t *view_member(const struct request *request, const struct admin_member *member,
                           bool is_self, json_t *partitions)
{
    /* The broker writes an address as "/10.0.0.1". */
    const char *host = member->host + (*member->host == '/');
    const char *name = is_self ? instance_name(request->instance)
                               : fleet_name_of(request->node->fleet, member->id);
    return json_pack("{s:o, s:o, s:o, s:o, s:b, s:o}", "id", json_text(slice_of(member->id)),
                     "name", json_text(slice_of(name ? name : host)), "client_id",
                     json_text(slice_of(member->client_id)), "host", json_text(slice_of(host)),
                     "is_self", is_self, "partitions", partitions);
}

static void on_members(void *context, const struct admin_answer *answer)
{
    struct request *request = context;
    struct instance *instance = request->instance;
    g_autofree char *own_id = query_member_id(request->node);
    json_t *items = json_array();
    bool has_self = false;
    for (size_t i = 0; i < answer->member_count; i++) {
        const struct admin_member *member = &answer->members[i];
        bool is_self = g_str_equal(member->id, own_id);
        has_self |= is_self;

        /* An instance that joins anew is there twice, until its old session ends. */
        if (answer->is_rebalancing && !is_self && !fleet_name_of(request->node->fleet, member->id))
            continue;
        json_t *partitions = json_array();
        for (size_t p = 0; p < member->partition_count; p++)
            json_array_append_new(partitions, view_partition(member->partitions[p].topic,
                                                             member->partitions[p].partition));
        json_array_append_new(items, view_member(request, member, is_self, partitions));
    }

    bool has_failed = answer->result != ADMIN_DONE;
    if (has_failed || (answer->is_rebalancing && !has_self))
        json_array_append_new(
            items, view_member(request, &(struct admin_member){ own_id, "", g_get_host_name() },
                               true, query_scope(request->node)));
    request_reply(request, MHD_HTTP_OK,
                  json_pack("{s:o, s:o, s:b, s:o?}", "group",
                            json_text(slice_of(instance->config->group_id)), "items", items,
                            "is_rebalancing", answer->is_rebalancing, "problem",
                            has_failed ? json_text(slice_of(answer->problem)) : NULL));
}

static void list_instances(struct request *request)
{
    struct instance *instance = request->instance;
    if (api_allow_nothing(request) == 0)
        admin_list_members(instance->admin, instance->config->group_id, on_members, request);
}

const struct endpoint instance_routes[] = {
    { "GET", API "/instances", ROLE_READ, list_instances },
    { NULL },
};
