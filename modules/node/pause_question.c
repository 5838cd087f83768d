/* Which pauses still hold a topic's retries. A pause may name either of a route's topics. */
#include "node/query.h"
#include "node/questions.h"
#include "retry/retry.h"
#include "store/decision_rows.h"

static void add_if_paused(json_t *names, const struct node *node, const char *topic,
                          const char *group)
{
    g_autofree char *name = decision_pause_name(topic, group);
    if (query_has_pause(node, topic, group))
        json_object_set_new(names, name, json_null());
}

/* Names the pauses on this instance's routes from or to the topic, without a look at the store. */
static void answer_names(struct answer *answer)
{
    struct slice topic = json_slice(json_object_get(answer->question, "topic"));
    struct slice group = json_slice(json_object_get(answer->question, "group"));
    const GPtrArray *routes = answer->node->retry->routes->all;
    json_t *names = json_object();
    for (guint i = 0; i < routes->len; i++) {
        const struct route *route = routes->pdata[i];
        const struct route_name *name = &route->name;
        if (!route->is_paused || (group.data && !slice_equal(name->group, group)) ||
            !(slice_equal(name->source, topic) || slice_equal(name->target, topic)))
            continue;
        add_if_paused(names, answer->node, name->source.data, NULL);
        add_if_paused(names, answer->node, name->source.data, name->group.data);
        add_if_paused(names, answer->node, name->target.data, NULL);
        add_if_paused(names, answer->node, name->target.data, name->group.data);
    }
    answer_give(answer, json_pack("{s:o}", "names", names));
}

static json_t *merge_pauses(struct node *node, const json_t *question, const json_t *answers)
{
    json_auto_t *names = json_object();
    for (size_t i = 0; i < json_array_size(answers); i++)
        json_object_update(names, json_object_get(json_array_get(answers, i), "names"));

    /* One on the topic itself counts even if no instance has a route of it. */
    const char *topic = json_string_value(json_object_get(question, "topic"));
    bool has_group = json_object_get(question, "group");
    g_autofree char *prefix = decision_pause_name(topic, "");
    g_autoptr(GList) held = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, node->retry->routes->pauses);
    for (char *name = NULL; g_hash_table_iter_next(&all, (void **)&name, NULL);) {
        if (json_object_get(names, name) || g_str_equal(name, topic) ||
            (!has_group && g_str_has_prefix(name, prefix)))
            held = g_list_prepend(held, name);
    }
    held = g_list_sort(held, (GCompareFunc)g_strcmp0);

    json_t *remaining = json_array();
    for (const GList *item = held; item; item = item->next) {
        json_auto_t *decision = decision_rows_get(node->instance.db, DECISION_PAUSE, item->data);
        json_array_append_new(remaining, query_view_pause(item->data, decision));
    }
    instance_check_store(&node->instance);
    return json_pack("{s:o}", "remaining", remaining);
}

const struct question_kind pause_question = { "pause", QUESTION_GLANCE, answer_names,
                                              merge_pauses };
