/* Records and partitions as the API shows them; docs/openapi.yaml has the schemas. */
#ifndef HTTP_VIEW_H
#define HTTP_VIEW_H

#include "base/json.h"
#include "node/query.h"

json_t *view_summary(const struct wrapper *wrapper);

/* Adds the members of Detail to a summary. */
void view_add_detail(json_t *summary, const struct wrapper *wrapper);

/* As Dead, or with detail as DeadRecord. */
json_t *view_dead_letter(const struct dead_entry *letter, bool has_detail);

json_t *view_partition(const char *topic, int32_t partition);

#endif
