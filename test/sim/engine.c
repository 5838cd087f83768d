#include "engine.h"

#include "cluster/decisions.h"
#include "dead/dead_letters.h"
#include "node/node.h"
#include "retry/release.h"
#include "retry/search.h"
#include "store/dead.h"
#include "store/decision_rows.h"

struct engine {
    struct config *config;
    struct instance *node;
};

struct engine *engine_open(GPtrArray *settings, struct error *err)
{
    struct config *config = config_from_settings(settings, err);
    struct instance *node = config ? node_open(config, err) : NULL;
    if (node)
        return g_memdup2(&(struct engine){ config, node }, sizeof(struct engine));
    config_free(config);
    return NULL;
}

void engine_stop(struct engine *engine)
{
    node_stop(engine->node);
}

enum engine_end engine_end(const struct engine *engine)
{
    return (enum engine_end)engine->node->end;
}

void engine_close(struct engine *engine)
{
    node_close(engine->node);
    config_free(engine->config);
    g_free(engine);
}

static void on_decided(void *context, const char *problem)
{
    const struct order *order = context;
    if (!problem)
        order->on_success(order);
}

static bool collect(void *rows, const struct found *found)
{
    g_array_append_vals(rows, found, 1);
    return true;
}

static void release(struct instance *node, const struct order *order)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct found));
    struct search search = {
        { .key = slice_of(order->subject) }, PLACE_FIRST, PLACE_LAST, collect, rows
    };
    search_start(&search, node);
    while (!search_step(&search, node) && !db_has_failed(node->db))
        continue;
    search_clear(&search);
    struct found *first = (struct found *)(void *)rows->data;
    for (struct found *found = first; found != first + rows->len; found++) {
        found->row.place.due_ms = MIN(found->row.place.due_ms, instance_now_ms(node));
        backlog_reschedule(node->backlog, found->queue, found->row);
    }
    struct error err;
    if (backlog_commit(node->backlog, &err) != 0)
        instance_store_failed(node, &err);
    release_sweep(node->release);
}

void engine_order(struct engine *engine, struct order *order)
{
    struct instance *node = engine->node;
    if (node->is_stopping || !decisions_are_current(node->decisions))
        return;
    if (order->kind == ORDER_PAUSE || order->kind == ORDER_RESUME) {
        json_t *value = order->kind == ORDER_PAUSE
                            ? decision_new("paused", "sim", instance_now_ms(node), NULL)
                            : NULL;
        decisions_make(node->decisions, DECISION_PAUSE, order->subject, value, on_decided, order);
    } else if (order->kind == ORDER_RELEASE) {
        release(node, order);
    } else if ((order->kind == ORDER_REPLAY || order->kind == ORDER_DISCARD) &&
               !jobs_are_full(dead_letters_jobs(node->dead_letters))) {
        json_auto_t *body = json_pack("{s:s, s:{s:s}}", "action",
                                      order->kind == ORDER_REPLAY ? "replay" : "discard", "filter",
                                      "key", order->subject);
        struct snapshot now;
        if (jobs_find_snapshot(dead_letters_jobs(node->dead_letters), body, &now,
                               &(struct error){ "" }) == 0)
            jobs_start(dead_letters_jobs(node->dead_letters), body, &now, "sim");
    }
}

bool engine_view(struct engine *engine, struct view *view)
{
    struct instance *node = engine->node;
    if (node_unready_reason(node))
        return false;
    json_object_update_new(view->pauses, decision_rows_list(node->db, DECISION_PAUSE, 100));
    struct error err;
    json_auto_t *nothing = json_object();
    struct filter filter;
    INVARIANT(filter_parse(&filter, nothing, 0, &err) == 0);
    struct dead_scan scan = { &filter, .last_serial = INT64_MAX };
    while (!scan.is_finished && !db_has_failed(node->db)) {
        dead_scan_start(&scan, node->db);
        while (dead_scan_next(&scan))
            json_object_set_new(view->letters, scan.letter.name, json_true());
        dead_scan_end(&scan);
    }
    return instance_check_store(node) == 0;
}
