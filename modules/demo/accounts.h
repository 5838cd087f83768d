/* The two groups that read the accounts' events, one with order and one without, and the sequence
 * in which each has saved them. Both fail on the same events. */
#ifndef DEMO_ACCOUNTS_H
#define DEMO_ACCOUNTS_H

#include "base/json.h"
#include "demo/state.h"

/* Sets demo->accounts, to be freed with g_free after the consumers are closed. */
MUST_CHECK int accounts_open(struct demo *demo, struct error *err);

/* The key and the value of the nth event, from 0, for the caller to free. */
void accounts_make_event(int64_t n, char **key, char **value);

/* One account's timeline in each group, as docs/openapi.yaml has it. It stays with an account that
 * has met a failure until that is over, and a moment longer. */
json_t *accounts_show(struct accounts *accounts);

#endif
