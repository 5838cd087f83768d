/* All instances as one: puts a question to each, and merges their answers.
 *
 * The question is repeated until the answers cover every partition, so it outlasts a rebalance. An
 * instance that is alone answers without the fleet topic. */
#ifndef NODE_FLEET_H
#define NODE_FLEET_H

#include "node/question.h"

/* Valid during the callback. */
struct fleet_result {
    json_t *merged;
    json_t *partitions, *missing; /* Arrays of {topic, partition}: those covered, and the others. */
    const char *problem; /* NULL if the result is complete. Or else what it lacks, and why. */
};

typedef void fleet_callback(void *context, const struct fleet_result *result);

/* Takes over the question. Calls back once, from the loop, unless the node closes first. */
void fleet_ask(struct fleet *fleet, const struct question_kind *kind, json_t *question,
               fleet_callback *callback, void *context);

/* Whether it owns every partition, and knows of no other instance. */
bool fleet_is_alone(const struct fleet *fleet);

/* Whether it owns partition 0 of the first retry topic. If that owner does not speak here, as one
 * of the last release does not, the first of the others stands in. For a moment two can say yes. */
bool fleet_is_leader(const struct fleet *fleet);

/* The name of a member of the group, or NULL if it has not told it. */
const char *fleet_name_of(const struct fleet *fleet, const char *member_id);

/* Why the fleet topic cannot be used, or NULL. */
const char *fleet_problem(const struct fleet *fleet);

/* For node.c. */

/* Borrows `kinds`, which ends in NULL. */
struct fleet *fleet_new(struct node *node, const struct question_kind *const *kinds);

/* Call after the producer, the admin client and the decisions are closed. Accepts NULL. */
void fleet_free(struct fleet *fleet);

void fleet_start(struct fleet *fleet);
void fleet_sweep(struct fleet *fleet);

/* It may have a new assignment. */
void fleet_note_change(struct fleet *fleet);

#endif
