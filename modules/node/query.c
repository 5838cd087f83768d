#include "node/query.h"

#include "cluster/decisions.h"
#include "cluster/topics.h"
#include "store/decision_rows.h"

void query_count(struct node *node, struct waiting_count *count, enum count_depth depth)
{
    waiting_count_init(count, node->retry->backlog, depth);
}

struct waiting_count *query_count_for(struct answer *answer, enum count_depth depth)
{
    if (!answer->state) {
        query_count(answer->node,
                    answer_keep(answer, sizeof(struct waiting_count), waiting_count_clear), depth);
        waiting_count_narrow(answer->state, scope_of(json_object_get(answer->question, "filter")));
    }
    return answer->state;
}

void query_search(struct node *node, struct search *search)
{
    search_start(search, node->retry->intake);
}

bool query_broker_is_away(const struct node *node)
{
    return topics_broker_is_away(node->instance.topics);
}

bool query_has_decisions(const struct node *node)
{
    return decisions_are_current(node->instance.decisions) && !node->instance.is_stopping;
}

int query_check_store(struct node *node, struct error *err)
{
    return db_check(node->instance.db, err) == 0 ? 0 : instance_store_failed(&node->instance, err);
}

const GPtrArray *query_partitions(const struct node *node)
{
    return group_is_member(node->retry->group) ? node->retry->intake->partitions : NULL;
}

json_t *query_scope(const struct node *node)
{
    const GPtrArray *all = query_partitions(node);
    json_t *partitions = json_array();
    for (guint i = 0; all && i < all->len; i++) {
        const struct reader *reader = &((struct partition *)all->pdata[i])->reader;
        json_array_append_new(partitions, json_pack("{s:s, s:i}", "topic", reader->topic,
                                                    "partition", reader->partition));
    }
    return partitions;
}

char *query_member_id(const struct node *node)
{
    return node->instance.is_stopping ? g_strdup("") : group_member_id(node->retry->group);
}

json_t *query_view_pause(const char *name, const json_t *decision)
{
    size_t size = strcspn(name, "/");
    return json_pack("{s:s%, s:s*, s:o, s:I}", "topic", name, size, "group",
                     name[size] ? name + size + 1 : NULL, "by",
                     json_text(json_slice(json_object_get(decision, "by"))), "at_ms",
                     json_integer_value(json_object_get(decision, "at_ms")));
}

json_t *query_pauses(struct node *node)
{
    json_auto_t *decisions = decision_rows_list(node->instance.db, DECISION_PAUSE, PAUSES_MAX);
    json_t *pauses = json_array(), *decision = NULL;
    const char *name = NULL;
    json_object_foreach (decisions, name, decision)
        json_array_append_new(pauses, query_view_pause(name, decision));
    return pauses;
}

bool query_has_pause(const struct node *node, const char *topic, const char *group)
{
    g_autofree char *name = decision_pause_name(topic, group);
    return g_hash_table_contains(node->retry->routes->pauses, name);
}

size_t query_pause_count(const struct node *node)
{
    return g_hash_table_size(node->retry->routes->pauses);
}

void query_pause(struct node *node, const char *topic, const char *group, const char *by,
                 void (*callback)(void *context, const char *problem), void *context)
{
    g_autofree char *name = decision_pause_name(topic, group);
    decisions_make(node->instance.decisions, DECISION_PAUSE, name,
                   by ? decision_new("paused", by, instance_now_ms(&node->instance), NULL) : NULL,
                   callback, context);
}

static json_t *view_rate(const char *topic, double per_second, const json_t *decision)
{
    return json_pack("{s:o, s:o?, s:O*, s:O*}", "topic", json_text(slice_of(topic)), "rate_per_s",
                     per_second > 0 ? json_real(per_second) : NULL, "by",
                     json_object_get(decision, "by"), "at_ms", json_object_get(decision, "at_ms"));
}

json_t *query_rate(const struct node *node, const char *topic)
{
    const struct targets *targets = node->retry->routes->targets;
    return view_rate(topic, targets_rate_per_s(targets, topic),
                     json_object_get(targets_rates(targets), topic));
}

json_t *query_rates(const struct node *node)
{
    json_t *set = targets_rates(node->retry->routes->targets), *rates = json_array(),
           *decision = NULL;
    const char *topic = NULL;
    json_object_foreach (set, topic, decision)
        json_array_append_new(rates, query_rate(node, topic));
    const GPtrArray *sections = node->instance.config->targets;
    for (guint i = 0; i < sections->len; i++) {
        const struct target_config *section = sections->pdata[i];
        if (section->rate_per_s > 0 && !json_object_get(set, section->name))
            json_array_append_new(rates, view_rate(section->name, section->rate_per_s, NULL));
    }
    return rates;
}

bool query_has_room_for_rate(const struct node *node, const char *topic)
{
    const json_t *set = targets_rates(node->retry->routes->targets);
    return json_object_size(set) < RATES_MAX || json_object_get(set, topic);
}

void query_set_rate(struct node *node, const char *topic, double per_second, const char *by,
                    void (*callback)(void *context, const char *problem), void *context)
{
    json_t *value =
        per_second > 0 ? decision_new("paced", by, instance_now_ms(&node->instance), NULL) : NULL;
    json_object_set_new(value, "rate_per_s", json_real(per_second));
    decisions_make(node->instance.decisions, DECISION_RATE, topic, value, callback, context);
}
