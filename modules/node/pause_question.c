/* Which pauses still hold a topic's retries. A route has two topics, and a pause may name either.
 */
#include "node/query.h"
#include "node/questions.h"
#include "retry/retry.h"

static struct slice member(const json_t *object, const char *name)
{
    return json_slice(json_object_get(object, name));
}

/* Gives the topic's routes, without a look at the store. */
static void answer_routes(struct answer *answer)
{
    struct slice topic = member(answer->question, "topic");
    struct slice group = member(answer->question, "group");
    const GPtrArray *all = answer->node->retry->routes->all;
    json_t *routes = json_array();
    for (guint i = 0; i < all->len; i++) {
        const struct route *route = all->pdata[i];
        const struct route_name *name = &route->name;
        if (route->target &&
            (slice_equal(name->source, topic) || slice_equal(name->target, topic)) &&
            (!group.data || slice_equal(name->group, group)))
            json_array_append_new(
                routes, json_pack("{s:o, s:o, s:o}", "source", json_text(name->source), "group",
                                  json_text(name->group), "topic", json_text(name->target)));
    }
    answer_give(answer, json_pack("{s:o}", "routes", routes));
}

static json_t *merge_pauses(struct node *node, const json_t *question, const json_t *answers)
{
    /* The names that stand for the same retries. */
    json_auto_t *names = json_pack("{s:n}", slice_data(member(question, "topic")));
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *routes = json_object_get(json_array_get(answers, i), "routes");
        for (size_t r = 0; r < json_array_size(routes); r++) {
            const json_t *route = json_array_get(routes, r);
            const char *source = slice_data(member(route, "source"));
            const char *target = slice_data(member(route, "topic"));
            if (routes_are_paused(node->retry->routes, source, slice_data(member(route, "group")),
                                  target))
                json_object_update_new(names, json_pack("{s:n, s:n}", source, target));
        }
    }

    struct slice group = member(question, "group");
    json_auto_t *all = query_pauses(node);
    json_t *remaining = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *pause = json_array_get(all, i);
        struct slice its_group = member(pause, "group");
        if (json_object_get(names, slice_data(member(pause, "topic"))) &&
            (!group.data || !its_group.data || slice_equal(its_group, group)))
            json_array_append(remaining, pause);
    }
    instance_check_store(&node->instance);
    return json_pack("{s:o}", "remaining", remaining);
}

const struct question_kind pause_question = { "pause", QUESTION_GLANCE, answer_routes,
                                              merge_pauses };
