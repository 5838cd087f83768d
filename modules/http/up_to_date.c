#include "http/up_to_date.h"

#include "http/view.h"
#include "node/query.h"
#include "rules/coverage.h"

enum { PATIENCE_MS = 2000, DEAD_PATIENCE_MS = 5000, INDEX_PATIENCE_MS = 15000 };

static bool is_post_to(const struct endpoint *route, const char *path)
{
    return g_str_equal(route->method, "POST") && g_str_equal(route->path, path);
}

static bool reads_dead_letters(const struct endpoint *route)
{
    return g_str_has_prefix(route->path, API "/dead") || is_post_to(route, API "/jobs") ||
           is_post_to(route, API "/erasure");
}

/* While the broker is away nothing new is written, and the store is all there is to show. */
static void on_caught_up(void *context, const struct partition_offset *behind, size_t count)
{
    struct request *request = context;
    json_auto_t *missing = json_array();
    for (size_t i = 0; i < count && !query_broker_is_away(request->node); i++) {
        if (reads_dead_letters(request->route) ||
            g_str_equal(behind[i].topic, request->instance->config->state_topic))
            json_array_append_new(missing, view_partition(behind[i].topic, behind[i].partition));
    }
    g_autofree char *names = coverage_format(missing);
    if (*names)
        request->lack = g_strdup_printf("this instance has not read %s to the end yet", names);
    request->route->handle(request);
}

/* Even alone, an erasure must not pass over a dead letter or a decision that has only just come. */
static void catch_up(struct request *request, int64_t patience_ms)
{
    if (fleet_is_alone(request->node->fleet) && !is_post_to(request->route, API "/erasure"))
        request->route->handle(request);
    else
        catch_up_start(request->node, false, patience_ms, on_caught_up, request);
}

static void await_index(struct request *request)
{
    struct node *node = request->node;
    if (!query_has_decisions(node))
        request->route->handle(request); /* It refuses, and says why. */
    else if (dead_letters_are_indexed(node->dead_letters))
        catch_up(request, DEAD_PATIENCE_MS);
    else if (clock_steady_ms() - request->began_ms < INDEX_PATIENCE_MS)
        request_rest(request, await_index);
    else
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "retryd is not ready: it has not read %s to its end yet; try again",
                     request->instance->config->dead_letter_topic);
}

void up_to_date_handle(struct request *request)
{
    request->began_ms = clock_steady_ms();
    if (request->route->needs == ROLE_NONE)
        request->route->handle(request);
    else if (reads_dead_letters(request->route))
        await_index(request);
    else
        catch_up(request, PATIENCE_MS);
}
