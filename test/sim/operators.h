/* The operators. They give orders to any node, and often to two at once. */
#ifndef SIM_OPERATORS_H
#define SIM_OPERATORS_H

#include "world.h"

void operators_begin(int64_t until_us);

/* For the end of a history. Each asks once, and may have to be called again. */
void operators_resume_all(void);
void operators_release_all(void);

#endif
