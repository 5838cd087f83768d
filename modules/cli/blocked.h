/* `retryd blocked`: the keys that have records waiting behind them. */
#ifndef CLI_BLOCKED_H
#define CLI_BLOCKED_H

#include "cli/action.h"

/* Says how many records wait behind the dead letters that the ids and filters select, if any do. */
void blocked_note_followers(struct invocation *call);

#endif
