/* Orders take the way that they take from modules/http. */
#include "engine.h"

#include "node/query.h"
#include "retry/retry.h"

struct engine {
    struct config *config;
    struct node *node;
    GPtrArray *requests;
};

struct request {
    struct dead_edit edit;
    struct order *order;
    json_t *filter;
    char *ref;
};

static void request_free(void *pointer)
{
    struct request *request = pointer;
    json_decref(request->edit.changes);
    json_decref(request->edit.log_fields);
    json_decref(request->filter);
    g_free(request->ref);
    g_free(request);
}

struct engine *engine_open(GPtrArray *settings, struct error *err)
{
    struct config *config = config_from_settings(settings, err);
    struct node *node = config ? node_open(config, err) : NULL;
    if (!node) {
        config_free(config);
        return NULL;
    }
    struct engine *engine = g_new(struct engine, 1);
    *engine = (struct engine){ config, node, g_ptr_array_new_with_free_func(request_free) };
    return engine;
}

void engine_stop(struct engine *engine)
{
    node_stop(engine->node);
}

enum engine_end engine_end(const struct engine *engine)
{
    static const enum engine_end ends[] = {
        [INSTANCE_RUNNING] = ENGINE_RUNS,    [INSTANCE_STOPPED] = ENGINE_STOPPED,
        [INSTANCE_GAVE_UP] = ENGINE_GAVE_UP, [INSTANCE_CORRUPT] = ENGINE_CORRUPT,
        [INSTANCE_FAILED] = ENGINE_FAILED,
    };
    return ends[engine->node->instance.end];
}

bool engine_has_overflow(const struct engine *engine, const char *topic)
{
    const struct retry *retry = engine->node->retry;
    for (guint i = 0; retry && i < retry->backlog->logs->len; i++) {
        const struct log *log = retry->backlog->logs->pdata[i];
        for (guint q = 0; log->is_owned && q < log->queues->len; q++) {
            const struct queue *queue = log->queues->pdata[q];
            if (queue_overflow(queue)->count > 0 && g_str_equal(log->account.topic, topic))
                return true;
        }
    }
    return false;
}

void engine_close(struct engine *engine)
{
    node_close(engine->node);
    g_ptr_array_unref(engine->requests);
    config_free(engine->config);
    g_free(engine);
}

static void read_filter(struct filter *filter, json_t *object)
{
    struct error err;
    INVARIANT(filter_parse(filter, object, 0, &err) == 0);
}

static void on_decided(void *context, const char *problem)
{
    const struct request *request = context;
    if (!problem)
        request->order->on_success(request->order);
}

static void on_edited(struct dead_edit *edit, const char *problem)
{
    on_decided(edit, problem);
}

static void on_changed(void *context, const struct fleet_result *result)
{
    const struct request *request = context;
    if (!result->problem && json_integer_value(json_object_get(result->merged, "changed")) > 0)
        request->order->on_success(request->order);
}

static void on_ordered(void *context, const char *problem)
{
}

static void start_job(struct node *node, const struct request *request)
{
    struct jobs *jobs = dead_letters_jobs(node->dead_letters);
    const char *action = request->order->kind == ORDER_REPLAY ? "replay" : "discard";
    json_auto_t *body = json_pack("{s:s, s:O}", "action", action, "filter", request->filter);
    struct error err;
    json_auto_t *now = jobs_find_snapshot(jobs, body, &err);
    bool is_full = jobs_count_running(jobs) >= JOBS_RUNNING_MAX;
    if (query_check_store(node, &err) == 0 && !is_full)
        jobs_start(jobs, body, now, "sim", on_ordered, NULL);
}

static bool note_letter(void *refs, const struct dead_entry *entry)
{
    json_object_set_new(refs, entry->ref, json_true());
    return true;
}

static int list_letters(struct node *node, json_t *conditions, json_t *refs)
{
    struct filter filter;
    struct error err;
    read_filter(&filter, conditions);
    struct dead_query *query =
        dead_query_new(&node->instance, &filter, (struct dead_query_options){ 0 });
    int rc = 0;
    for (bool is_over = false; !is_over && rc == 0; rc = query_check_store(node, &err))
        is_over = dead_query_walk(query, note_letter, refs);
    dead_query_free(query);
    return rc;
}

static void edit(struct node *node, struct request *request)
{
    json_auto_t *refs = json_object();
    if (list_letters(node, request->filter, refs) != 0 || json_object_size(refs) == 0)
        return;
    request->ref = g_strdup(json_object_iter_key(json_object_iter(refs)));
    json_t *changes = json_pack("{s:s}", "value", request->order->value);
    request->edit = (struct dead_edit){ request->ref, "sim", changes, -1, on_edited };
    struct error err;
    if (dead_letters_edit(node->dead_letters, &request->edit, &err) == DEAD_EDIT_GONE)
        instance_check_store(&node->instance);
}

void engine_order(struct engine *engine, struct order *order)
{
    struct node *node = engine->node;
    bool is_job = order->kind == ORDER_REPLAY || order->kind == ORDER_DISCARD;
    if (!query_has_decisions(node) || query_broker_is_away(node))
        return;
    struct request *request = g_new(struct request, 1);
    *request =
        (struct request){ .order = order, .filter = json_pack("{s:s*}", "key", order->subject) };
    g_ptr_array_add(engine->requests, request);

    if (is_job) {
        start_job(node, request);
    } else if (order->kind == ORDER_EDIT) {
        edit(node, request);
    } else if (order->kind == ORDER_PAUSE || order->kind == ORDER_RESUME) {
        query_pause(node, order->subject, NULL, order->kind == ORDER_PAUSE ? "sim" : NULL,
                    on_decided, request);
    } else {
        fleet_ask(node->fleet, &pending_change_question,
                  json_pack("{s:s, s:O, s:s}", "action",
                            order->kind == ORDER_CANCEL ? "cancel" : "release", "filter",
                            request->filter, "by", "sim"),
                  on_changed, request);
    }
}

bool engine_view(struct engine *engine, struct view *view)
{
    struct node *node = engine->node;
    json_auto_t *all = json_object();
    if (node_unready_reason(node) || list_letters(node, all, view->letters) != 0)
        return false;

    json_auto_t *pauses = query_pauses(node);
    for (size_t i = 0; i < json_array_size(pauses); i++) {
        const json_t *topic = json_object_get(json_array_get(pauses, i), "topic");
        json_object_set_new(view->pauses, json_string_value(topic), json_true());
    }

    struct waiting_count count;
    query_count(node, &count, COUNT_UPCOMING);
    while (!waiting_count_step(&count))
        continue;
    view->waiting = count.total.count;
    waiting_count_clear(&count);
    return instance_check_store(&node->instance) == 0;
}
