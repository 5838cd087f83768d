/* What the handlers in api_*.c share. Those that return -1 have answered the request. */
#ifndef HTTP_API_H
#define HTTP_API_H

#include "base/clock.h"
#include "http/server.h"
#include "node/query.h"
#include "wire/filter.h"

/* Refuses a query parameter that is not among `names`, which ends in NULL or is NULL. */
MUST_CHECK int api_allow_parameters(struct request *request, const char *const *names);

/* For a route that takes no body, and only these parameters or none. */
MUST_CHECK int api_allow_only(struct request *request, const char *const *names);
MUST_CHECK int api_allow_nothing(struct request *request);

/* These take their parameter out of the query, so that what is left is a filter. */
MUST_CHECK int api_take_limit(struct request *request, int64_t *limit);
MUST_CHECK int api_take_cursor(struct request *request, int64_t *numbers, guint count);

/* The text that api_take_cursor reads. */
json_t *api_cursor(const int64_t *numbers, guint count);

MUST_CHECK int api_read_filter(struct request *request, struct filter *filter);

/* Refuses unless the decisions on the state topic have been read. */
MUST_CHECK int api_need_decisions(struct request *request);

/* The same, and refuses if the store lacks some of what the route reads. */
MUST_CHECK int api_need_all_read(struct request *request);

/* Refuses unless a new decision stands a chance of reaching the broker. */
MUST_CHECK int api_need_broker(struct request *request);

MUST_CHECK int api_check_store(struct request *request);

/* Takes a parameter that is true or false out of the query. It is false if it is not there. */
MUST_CHECK int api_take_switch(struct request *request, const char *name, bool *is_on);

/* Has `step` called again to go on with a query, unless that needs a schema registry that is away.
 */
void api_continue_query(struct request *request, const struct dead_query *query,
                        void (*step)(struct request *request));

/* Starts a waiting_count as the request's state, and has `step` called. */
void api_count_waiting(struct request *request, enum count_depth depth,
                       void (*step)(struct request *request));

/* A fleet_callback for a request: answers with what was merged, and the members of Scope. */
void api_reply_merged(void *request, const struct fleet_result *result);

/* Answers that a decision may not have taken effect. */
void api_fail_decision(struct request *request, const char *problem);

/* Logs a change, with who made it. Takes over `fields`, an object. */
void api_log_action(const struct request *request, const char *action, json_t *fields);

#endif
