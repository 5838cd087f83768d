/* `retryd dead import`. */
#ifndef CLI_IMPORT_H
#define CLI_IMPORT_H

#include "cli/action.h"

int import_dead_letters(struct invocation *call);

#endif
