/* Wires, sweeps and stops one instance. */
#ifndef NODE_NODE_H
#define NODE_NODE_H

#include "node/parts.h"

/* Borrows the configuration. The instance runs on the loop, and breaks that when it sets its `end`.
 * Returns NULL with err set if it cannot start. */
struct node *node_open(struct config *config, struct error *err);

/* Drains and leaves the group, within [retry] drain_timeout. */
void node_stop(struct node *node);

void node_close(struct node *node);

/* Takes over the [target:NAME] sections of `fresh`, and leaves the old ones there. */
void node_reload(struct node *node, struct config *fresh);

/* What keeps it from being ready, or NULL. */
const char *node_unready_reason(const struct node *node);

#endif
