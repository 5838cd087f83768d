/* What an operator should know is wrong just now. */
#ifndef SERVICE_PROBLEMS_H
#define SERVICE_PROBLEMS_H

#include "base/json.h"
#include "service/survey.h"

/* An array of {code, message}, the gravest first. `pauses` is an array of {topic, by}. */
json_t *problems_find(struct service *service, const struct survey *survey, const json_t *pauses);

#endif
