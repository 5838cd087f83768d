/* What `retryd pause` shares with `retryd rate`. */
#ifndef CLI_PAUSE_H
#define CLI_PAUSE_H

#include "cli/action.h"

/* Any name is accepted, so a misspelt one would hold nothing, unnoticed. `what` words it.
 * Returns whether it has said so. */
bool note_if_unknown(struct invocation *call, const char *topic, const char *what);

#endif
