/* `dead edit`: changes what a replay of one dead letter will send. */
#ifndef CLI_EDIT_H
#define CLI_EDIT_H

#include "cli/action.h"

MUST_CHECK int edit_dead_letter(struct invocation *call);

#endif
