#include "node/job_host.h"

#include "node/fleet.h"
#include "retry/retry.h"

static bool is_leader(void *node)
{
    return fleet_is_leader(((struct node *)node)->fleet);
}

static bool is_fetching(void *node)
{
    return group_is_fetching(((struct node *)node)->retry->group);
}

static bool has_pauses(void *node)
{
    return g_hash_table_size(((struct node *)node)->retry->routes->pauses) > 0;
}

static bool is_paused(void *node, const char *source, const char *group, const char *target)
{
    return routes_are_paused(((struct node *)node)->retry->routes, source, group, target);
}

struct job_host job_host_of(struct node *node)
{
    return (struct job_host){ is_leader, is_fetching, has_pauses, is_paused, node };
}
