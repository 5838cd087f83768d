/* What an operator should know is wrong just now. */
#ifndef NODE_PROBLEMS_H
#define NODE_PROBLEMS_H

#include "base/json.h"
#include "retry/survey.h"

/* An array of {code, message}, the gravest first. `pauses` is an array of {topic, by}. */
json_t *problems_find(struct instance *instance, const struct survey *survey, const json_t *pauses);

#endif
