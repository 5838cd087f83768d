/* The outages of all instances, and probing them now. */
#include "node/merge.h"
#include "node/questions.h"
#include "retry/retry.h"
#include "retry/search.h"

struct selection {
    struct filter filter;
    struct slice dependency;
};

static int select_outages(struct answer *answer, struct selection *selection)
{
    struct error err;
    selection->dependency = json_slice(json_object_get(answer->question, "dependency"));
    if (filter_parse(&selection->filter, json_object_get(answer->question, "filter"), 0, &err) == 0)
        return 0;
    answer_fail(answer, NULL, err.text);
    return -1;
}

enum selected { NO_ROUTE, SOME_ROUTES, ALL_ROUTES };

static enum selected find_selected(const struct outage *outage, const struct selection *selection)
{
    bool has_any = false, has_all = true;
    for (const struct route *route = outage->routes; route; route = route->next_at_gate) {
        bool is_selected = search_accepts_route(&selection->filter, route);
        has_any |= is_selected;
        has_all &= is_selected;
    }
    if (!has_any || !filter_accepts(selection->dependency, outage_name(outage)->dependency))
        return NO_ROUTE;
    return has_all ? ALL_ROUTES : SOME_ROUTES;
}

static json_t *view_outage(const struct outage *outage, const struct selection *selection,
                           int64_t now_ms)
{
    int64_t waiting = 0;
    for (const struct route *route = outage->routes; route; route = route->next_at_gate)
        waiting += search_accepts_route(&selection->filter, route) ? route_waiting(route) : 0;

    /* These may be about a record that is not selected. */
    bool is_whole = find_selected(outage, selection) == ALL_ROUTES;
    const struct route_name *name = outage_name(outage);
    int64_t probe_ms = outage_next_probe_ms(outage, now_ms);
    return json_pack("{s:o, s:o, s:I, s:I, s:s, s:i, s:o, s:I, s:I, s:I}", "group",
                     json_text(name->group), "dependency", json_text(name->dependency), "since_ms",
                     JSON_IN(outage->since_ms), "waiting", JSON_IN(waiting), "error",
                     is_whole ? outage->error : "", "open_gates", !gate_is_shut(&outage->gate),
                     "next_probe_ms", probe_ms == NEVER ? json_null() : json_integer(probe_ms),
                     "patience_ends_ms", JSON_IN(outage->patience_ends_ms), "recovered",
                     JSON_IN(is_whole ? outage->recovered : 0), "recovered_per_s",
                     JSON_IN(is_whole ? outage->recovered_per_s + 0.5 : 0));
}

/* One more than is wanted tells that there are more. */
static void answer_list(struct answer *answer)
{
    struct selection selection;
    if (select_outages(answer, &selection) != 0)
        return;
    g_autoptr(GPtrArray) all = outages_by_age(answer->node->retry->outages);
    int64_t now_ms = instance_now_ms(&answer->node->instance);
    size_t limit = question_limit(answer->question);
    json_t *items = json_array();
    for (guint i = 0; i < all->len && json_array_size(items) <= limit; i++) {
        if (find_selected(all->pdata[i], &selection) != NO_ROUTE)
            json_array_append_new(items, view_outage(all->pdata[i], &selection, now_ms));
    }
    answer_give(answer, json_pack("{s:o}", "items", items));
}

static json_t *merge_list(struct node *node, const json_t *question, const json_t *answers)
{
    static const char *const keys[] = { "group", "dependency", NULL };
    static const char *const least[] = { "since_ms", "next_probe_ms", "patience_ends_ms", NULL };
    json_t *items = merge_rows(answers, "items", keys, (struct merge_rules){ least });
    json_t *page = merge_first(items, "since_ms", question_limit(question));
    items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        double waiting = json_number_value(json_object_get(item, "waiting"));
        double per_s = json_number_value(json_object_get(item, "recovered_per_s"));
        bool is_open = json_integer_value(json_object_get(item, "open_gates")) > 0;
        json_object_del(item, "open_gates");
        json_object_update_new(
            item, json_pack("{s:s, s:o?}", "state", is_open ? "recovering" : "down", "eta_ms",
                            is_open && per_s > 0
                                ? json_integer((json_int_t)MIN(waiting / per_s * 1000, 1e15))
                                : NULL));
    }
    json_object_set_new(page, "now_ms", json_integer(instance_now_ms(&node->instance)));
    return page;
}

/* Makes the outage's first record due. Returns false if none waits here that could go. */
static bool make_first_due(struct retry *retry, const struct outage *outage)
{
    struct log *log = NULL;
    struct block_span first = { .due_ms = NEVER };
    for (const struct route *route = outage->routes; route; route = route->next_at_gate) {
        for (struct queue *queue = route->queues; queue && !route->is_paused; queue = queue->next) {
            struct block block;
            if (queue->log->is_owned &&
                blocks_next(retry->backlog->instance->db, queue->cursor, &block) &&
                block.key.due_ms <= first.due_ms) {
                log = queue->log;
                first = block_span_of(&block);
            }
        }
    }
    if (!log)
        return false;
    progress_make_due(retry->progress, log, first.first_offset);
    backlog_touch(retry->backlog, first);
    return true;
}

static void answer_probe(struct answer *answer)
{
    struct selection selection;
    if (select_outages(answer, &selection) != 0)
        return;
    struct retry *retry = answer->node->retry;
    g_autoptr(GPtrArray) all = outages_by_age(retry->outages);
    json_int_t probes = 0;
    for (guint i = 0; i < all->len; i++) {
        struct outage *outage = all->pdata[i];
        if (find_selected(outage, &selection) == ALL_ROUTES && make_first_due(retry, outage)) {
            outages_probe(retry->outages, outage);
            probes++;
        }
    }
    instance_check_store(&answer->node->instance);
    answer_give(answer, json_pack("{s:I}", "probes", probes));
}

static json_t *merge_probe(struct node *node, const json_t *question, const json_t *answers)
{
    return merge_total(answers, "probes");
}

const struct question_kind outages_question = { "outages", QUESTION_GLANCE, answer_list,
                                                merge_list };
const struct question_kind probe_question = { "probe", QUESTION_GLANCE, answer_probe, merge_probe };
