/* `retryd dead erase`. */
#ifndef CLI_ERASE_H
#define CLI_ERASE_H

#include "cli/action.h"

int erase_dead_letters(struct invocation *call);

#endif
