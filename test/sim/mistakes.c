#include "mistakes.h"
#include <stddef.h>
const struct mistake mistakes[] = { { NULL } };
const struct mistake *mistake;
