/* io/registry.h. No simulated node has a registry: it is never on a record's way. */
#include "io/registry.h"

struct registry *registry_open(const struct registry_config *config)
{
    INVARIANT(!"a simulated node has no registry");
    return NULL;
}

void registry_close(struct registry *registry)
{
    INVARIANT(!registry);
}

void registry_get(struct registry *registry, const char *path,
                  void (*done)(void *context, const struct transfer_answer *answer), void *context)
{
    INVARIANT(!registry);
}
