/* This instance's part in an erasure (cluster/purge.h): its store, the retry partitions that it
 * owns, and if it owns the very first of those, the other topics. */
#ifndef NODE_ERASURE_H
#define NODE_ERASURE_H

#include "node/question.h"

/* What is left of the latest erasure that this instance knows of. It merges to most of the API's
 * Erasure. A failure of the store shows at db_check. */
extern const struct question_kind erasure_question;
json_t *erasure_question_new(struct node *node);

struct erasure *erasure_new(struct node *node);

/* Call after the admin client, the decisions and the fleet are closed. Accepts NULL. */
void erasure_free(struct erasure *erasure);

/* Looks for a new erasure, and takes a step. It goes on by itself while there is work. */
void erasure_sweep(struct erasure *erasure);

#endif
