/* An operator's change to a dead letter. */
#ifndef WIRE_EDIT_H
#define WIRE_EDIT_H

#include "base/json.h"
#include "config/config.h"
#include "wire/wrapper.h"

enum { EDIT_HEADERS_MAX = 10000 };

/* Sets the key, value, headers and target that `changes` names. The wrapper borrows from it. */
MUST_CHECK int edit_set(struct wrapper *wrapper, json_t *changes, const struct config *config,
                        struct error *err);

MUST_CHECK int edit_check_size(const struct wrapper *wrapper, const struct config *config,
                               struct error *err);

/* Puts an edited wrapper in the value of a decision, and reads it back from one. The second starts
 * the wrapper, also on failure. */
void edit_save(json_t *decision, const struct wrapper *wrapper);
MUST_CHECK int edit_load(struct wrapper *wrapper, const json_t *decision, struct error *err);

#endif
