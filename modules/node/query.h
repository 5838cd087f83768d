/* All that HTTP sees of a node. JSON is as docs/openapi.yaml has it, for the caller to free.
 * A failure of the store shows at db_check. */
#ifndef NODE_QUERY_H
#define NODE_QUERY_H

#include "dead/dead_letters.h"
#include "dead/import.h"
#include "node/catch_up.h"
#include "node/fleet.h"
#include "node/node.h"
#include "node/questions.h"
#include "retry/search.h"
#include "retry/waiting_change.h"
#include "retry/waiting_count.h"

/* These start work that the caller steps through. */
void query_count(struct node *node, struct waiting_count *count, enum count_depth depth);
struct waiting_count *query_count_for(struct answer *answer, enum count_depth depth);
void query_search(struct node *node, struct search *search);

/* From a count that is complete. */
void query_metrics(struct node *node, const struct waiting_count *count, GString *out);

/* This instance's, as an array of {code, message}, the gravest first. The second adds to a merged
 * status those that are about all instances together. */
json_t *query_problems(struct node *node);
void query_add_shared_problems(json_t *status);

bool query_broker_is_away(const struct node *node);

/* Whether it has read the decisions, and is not stopping. */
bool query_has_decisions(const struct node *node);

/* Fails if the store has since the last check, and has the node deal with that. */
MUST_CHECK int query_check_store(struct node *node, struct error *err);

/* The partitions that it owns: struct partition, or NULL between assignments; and as JSON. */
const GPtrArray *query_partitions(const struct node *node);
json_t *query_scope(const struct node *node);

/* Its name in the group, for the caller to free; empty if it has none. */
char *query_member_id(const struct node *node);

/* A Pause, from its decision; and an array of them all. */
json_t *query_view_pause(const char *name, const json_t *decision);
json_t *query_pauses(struct node *node);

/* In these a NULL group is every group. */
bool query_has_pause(const struct node *node, const char *topic, const char *group);
size_t query_pause_count(const struct node *node);

/* Pauses, or with a NULL `by` resumes. `problem` is NULL once that is in effect here. */
void query_pause(struct node *node, const char *topic, const char *group, const char *by,
                 void (*callback)(void *context, const char *problem), void *context);

/* The Rate of one topic; and an array of those that operators have set, and then the ini file's. */
json_t *query_rate(const struct node *node, const char *topic);
json_t *query_rates(const struct node *node);

bool query_has_room_for_rate(const struct node *node, const char *topic);

/* With 0, it lifts the rate. `problem` is NULL once that is in effect here. */
void query_set_rate(struct node *node, const char *topic, double per_second, const char *by,
                    void (*callback)(void *context, const char *problem), void *context);

#endif
