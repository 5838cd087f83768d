/* Keeps a token that is limited within its limits.
 *
 * Its scope is put in the request's filter, which every query, question and job takes along. A
 * route that team.c does not list is refused, so a new one starts out closed. */
#ifndef HTTP_TEAM_H
#define HTTP_TEAM_H

#include "http/access.h"

/* Adds the scope to the query, and to the body's filter. Returns NULL, or why the request is
 * forbidden. `argument` is what the route's "*" stood for. */
const char *team_admit(const struct caller *caller, const char *method, const char *path,
                       const char *argument, json_t *query, json_t *body);

/* Takes out of an answer the payloads and the rows that the caller may not see. Takes over the
 * JSON, and returns what is left. */
json_t *team_confine(const struct caller *caller, const struct config *config, json_t *answer);

/* Whether a job, as the API shows it, is the caller's to see. */
bool team_has_job(const struct caller *caller, const json_t *job);

#endif
